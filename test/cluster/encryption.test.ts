import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { CONFIG_MAPS } from '../../domain/resource/builtin.js';
import { stateOf } from '../../domain/resource/status.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { LabCluster, nodeList, SLOWLY } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { story } from '../support/story.js';
import { killWorker } from './bad-edits.js';
import { watchApi } from './watch-api.js';

const POLICY =
  'apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{ level: Metadata, resources: [{ resources: [secrets] }] }]\n';
const POLICY_FILE = '/etc/metalflow/files/audit/policy.yaml';
const WORDS = ['present-secret-value', 'earlier-secret-value', 'deleted-secret-value'];

describeWithKubernetesLab('an audit log and encrypted Secrets on a running cluster', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const chapter = story();
  let hosts, cluster, stopWatching;
  afterAll(() => stopWatching?.());

  const putPolicy = (text) =>
    m.api.apply(CONFIG_MAPS, { metadata: { namespace: 'default', name: 'audit' }, data: { 'policy.yaml': text } });
  const auditLogOf = (host) => host.run('cat /var/log/kubernetes/audit.log');

  let backups = 0;
  async function snapshot() {
    const file = join(m.stack.folder, `${++backups}.tar.gz`);
    expect(await m.cli(['backup', 'secret', '-o', file])).toMatchObject({ code: 0 });
    return execFileSync('tar', ['-xzOf', file, 'snapshot.db'], { maxBuffer: 2 ** 30 }).toString('latin1');
  }

  async function expectOnlyKey(key) {
    const data = await snapshot();
    expect(WORDS.filter((word) => data.includes(word))).toEqual([]);
    expect([...new Set(data.match(/(?<=k8s:enc:secretbox:v1:)key-\d/g))]).toEqual([key]);
    // Any master may be the one that the next backup comes from.
    for (const host of hosts)
      expect((await host.attempt('grep -c -e -secret-value /var/lib/etcd/member/snap/db')).stdout).toBe('0\n');
  }

  chapter('a policy from a ConfigMap gives an audit log', async () => {
    hosts = await site().startNodes(3);
    cluster = await new LabCluster(m, site(), 'secret', hosts[0]).create({
      masters: nodeList({ 'cp-1': hosts[0] }),
      kubeadm: { virtualIP: { address: site().lab.segment.spareAddress() } },
    });
    await cluster.reaches('Ready');
    await putPolicy(POLICY);
    await cluster.edit(({ kubeadm }) => {
      kubeadm.files = { audit: { configMap: 'audit' } };
      const extraArgs = [
        { name: 'audit-policy-file', value: '{files}/audit/policy.yaml' },
        { name: 'audit-log-path', value: '/var/log/kubernetes/audit.log' },
      ];
      kubeadm.config.ClusterConfiguration.apiServer = { extraArgs };
    });
    await cluster.reaches('Ready');
    await cluster.kubectl(`create secret generic precious --from-literal=word=${WORDS[1]}`);
    expect(await auditLogOf(hosts[0])).toContain('"name":"precious"');
    expect(await hosts[0].run(`stat -c '%a %U' ${POLICY_FILE}`)).toBe('600 root\n');
  });

  chapter('a broken policy is put back and stalls, and new masters get the good one', async () => {
    await putPolicy(POLICY.replace('Metadata', 'Everything'));
    expect((await cluster.reaches('ChangeRolledBack')).state.message).toMatch(
      /files\.audit\/policy\.yaml[^]*Everything/,
    );
    await cluster.edit((spec) => spec.masters.push(...nodeList({ 'cp-2': hosts[1], 'cp-3': hosts[2] })));
    await cluster.reaches('ChangeRolledBack');
    expect(await cluster.etcdMembers()).toEqual(['cp-1', 'cp-2', 'cp-3']);
    for (const host of hosts) {
      expect(await host.readFile(POLICY_FILE)).toBe(POLICY);
      expect(await auditLogOf(host)).toContain('"resource":"secrets"');
    }
    await putPolicy(POLICY);
    await cluster.reaches('Ready', { pass: ['ChangeRolledBack'] });
  });

  chapter('encryptSecrets leaves no Secret readable, while a client reads one throughout', async () => {
    await cluster.kubectl(`patch secret precious -p '{"stringData": {"word": "${WORDS[0]}"}}'`);
    await cluster.kubectl(`create secret generic gone --from-literal=word=${WORDS[2]}`);
    await cluster.kubectl('delete secret gone');
    expect(await snapshot()).toContain(WORDS[0]);

    stopWatching = watchApi(
      (await m.cli(['kubeconfig', 'secret'])).stdout,
      '/api/v1/namespaces/default/secrets/precious',
    );
    await cluster.edit(({ kubeadm }) => (kubeadm.encryptSecrets = true));
    expect((await cluster.reaches('Ready')).kubeadm.encryptionKey).toBe('key-1');
    await expectOnlyKey('key-1');
  });

  chapter('so does a rotation, with the worker killed at each stage', async () => {
    const killWhen = async (isDue) => {
      await eventually(async () => expect(await isDue()).toBe(true), { ...SLOWLY, intervalMs: 50 });
      await killWorker(m);
    };
    const says = (words) => async () => stateOf(await cluster.read()).message.includes(words);
    const hasKeys = (pattern) => async () =>
      (await Promise.all(hosts.map((host) => host.readFile('/etc/kubernetes/pki/encryption/config.yaml')))).some(
        (text) => pattern.test(text),
      );

    expect(await m.cli(['rotate-key', 'secret'])).toMatchObject({ code: 0 });
    await killWhen(says('the encryption key key-2'));
    await killWhen(hasKeys(/key-1[^]*key-2/));
    await killWhen(hasKeys(/key-2[^]*key-1/));
    await killWhen(says('Write every Secret again'));
    await killWhen(says('Compact and defragment'));
    expect((await cluster.reaches('Ready')).kubeadm.encryptionKey).toBe('key-2');
    await expectOnlyKey('key-2');

    const { answers, failures } = await stopWatching();
    console.log(`The client read the Secret ${answers} times.`);
    expect([failures, answers > 100]).toEqual([[], true]);
    expect(atob((await cluster.get('secret precious')).data.word)).toBe(WORDS[0]);
    const keys = await hosts[0].run('cd /etc/kubernetes/pki/encryption; cat key-1; echo; cat key-2');
    const recorded = await m.everythingRecorded();
    expect([...keys.split('\n'), ...WORDS].filter((secret) => recorded.includes(secret))).toEqual([]);
  });
});
