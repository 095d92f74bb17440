import { join } from 'node:path';
import { keyHashOf } from '../../domain/kubeadm/kubeconfig.js';
import { CONFIG_MAPS } from '../../domain/resource/builtin.js';
import { useInstallation } from '../support/installation.js';
import { kubeadmCalls, nodeList, startWatchedNodes } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { BRISK_PROBES, BriskCluster, BriskMasters } from './brisk-cluster.js';
import { addClients, expectAnswers, expectCaRotation, readLogins } from './ca-rotation.js';
import { expectOnlyKey, PRESENT_VALUE, snapshotOf, writeSecrets } from './secrets-at-rest.js';
import { expectNoDrift } from './drift.js';
import { shareCluster } from './shared-cluster.js';
import { nodesThroughKubeconfig, watchApi } from './watch-api.js';

const POLICY =
  'apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{ level: Metadata, resources: [{ resources: [secrets] }] }]\n';
const POLICY_FILE = '/etc/metalflow/files/audit/policy.yaml';

describeWithKubernetesLab('a cluster that starts with one master', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const { chapter, aside } = shareCluster(() => grown);
  let first, second, worker, grown, oldLogins, stopWatching;
  afterAll(() => stopWatching?.());

  const backup = () => join(m.stack.folder, 'grown.tar.gz');
  const trustedCas = async () => {
    const hashOn = async (host) => keyHashOf(await host.readFile('/etc/kubernetes/pki/ca.crt'));
    return new Set(await Promise.all([first, second, worker].map(hashOn)));
  };
  const auditLogOf = (host) => host.run('cat /var/log/kubernetes/audit.log');

  chapter('stalls on a config that kubeadm refuses, and installs once that is mended', async () => {
    [first, second, worker] = await startWatchedNodes(site(), 3, { files: BRISK_PROBES });
    grown = new BriskMasters(m, site(), 'grown', first);
    const config = grown.config();
    config.ClusterConfiguration.apiSever = {};
    await grown.create({
      masters: nodeList({ 'cp-1': first }),
      workers: nodeList({ 'w-1': worker }),
      kubeadm: { config, encryptSecrets: false },
    });
    expect((await grown.reaches('KubeadmConfigInvalid')).state.message).toContain('apiSever');
    expect(await kubeadmCalls(first, 'config validate')).toBe(1);
    await grown.edit((spec) => delete spec.kubeadm.config.ClusterConfiguration.apiSever);
    await grown.reaches('Ready');
    await grown.deploy('web', 'w-1');
  });

  chapter('gains a virtual IP, a second master, an audit policy and new settings in one edit', async () => {
    const address = site().lab.segment.spareAddress();
    const workload = await grown.containersOf('-l app=web');
    await m.api.apply(CONFIG_MAPS, {
      metadata: { namespace: 'default', name: 'audit' },
      data: { 'policy.yaml': POLICY },
    });
    await grown.edit(({ kubeadm, masters }) => {
      kubeadm.virtualIP = { address };
      kubeadm.files = { audit: { configMap: 'audit' } };
      kubeadm.config.ClusterConfiguration.apiServer.extraArgs.push(
        { name: 'audit-policy-file', value: '{files}/audit/policy.yaml' },
        { name: 'audit-log-path', value: '/var/log/kubernetes/audit.log' },
      );
      kubeadm.config.KubeProxyConfiguration.configSyncPeriod = '16m0s';
      kubeadm.config.KubeletConfiguration.maxPods = 42;
      masters.push(...nodeList({ 'cp-2': second }));
    });
    expect((await grown.reaches('Ready')).kubeadm.server).toBe(`https://${address}:6443`);
    expect(await nodesThroughKubeconfig(grown)).toEqual(['cp-1', 'cp-2', 'w-1']);
    expect((await grown.get('nodes')).items.map(({ status }) => status.capacity.pods)).toEqual(['42', '42', '42']);
    expect(await grown.containersOf('-l app=web')).toEqual(workload);
  });

  aside('writes an audit log on each master, by a policy that only root can read', async () => {
    for (const host of [first, second]) {
      expect(await auditLogOf(host)).toContain('"resource":"secrets"');
      expect(await host.run(`stat -c '%a %U' ${POLICY_FILE}`)).toBe('600 root\n');
    }
  });

  chapter('rotates its CAs while its worker is off, and a pod that reads from the API is never refused', async () => {
    await addClients(grown, 'cp-2');
    await grown.kubectl('create configmap before --from-literal=note=written-before-the-backup');
    await worker.kill();
    expect(await m.cli(['backup', 'grown', '-o', backup()])).toMatchObject({ code: 0 });
    oldLogins = await readLogins(grown);
    await expectCaRotation(grown, [first, second], second);
  });

  chapter('gives the new CA to that worker when it is back, and to nodes that would join', async () => {
    await worker.start();
    await grown.lookAgain();
    const { hash } = (await grown.reaches('Ready')).kubeadm.ca.lastRotation;
    const { kubeconfig } = (await grown.get('-n kube-public configmap cluster-info')).data;
    const ca = atob(/certificate-authority-data: (\S+)/.exec(kubeconfig)[1]);
    expect([await trustedCas(), keyHashOf(ca)]).toEqual([new Set([hash]), hash]);
    await expectNoDrift(grown);
  });

  chapter('is set back to the backup and its CAs while it runs, and its other master joins anew', async () => {
    await grown.kubectl('delete deployment web --ignore-not-found');
    await grown.kubectl('create configmap after');
    const restoring = m.cli(['restore', 'grown', backup(), '--yes', '--wait']);
    await grown.reaches('Restoring');
    const { kubeadm } = await grown.reaches('Ready');
    expect(await restoring).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('grown is restored'),
      stderr: expect.stringContaining('brings the old CAs back'),
    });
    expect(kubeadm.warnings).toContainEqual(expect.stringContaining('brought back CAs'));
    expect(await trustedCas()).toEqual(new Set([kubeadm.identity]));
    await expectAnswers([first, second], oldLogins, 200);
    await grown.kubectl('delete deployment reader --ignore-not-found');

    expect(await grown.etcdMembers()).toEqual(['cp-1', 'cp-2']);
    expect([await kubeadmCalls(second, 'join'), await kubeadmCalls(worker, 'join')]).toEqual([2, 1]);
    expect(await grown.kubectl('get -n kube-system configmap kube-proxy -o yaml')).toContain('16m0s');
    expect((await grown.get('configmap before')).data.note).toBe('written-before-the-backup');
    expect(await grown.kubectl('get configmaps -o name')).not.toContain('after');
    await grown.expectToReach('web', 'web');
    expect(await m.everythingRecorded()).not.toMatch(/PRIVATE KEY|written-before-the-backup/);
  });

  aside('shows no drift after the restore', () => expectNoDrift(grown));

  chapter('leaves no Secret readable with encryptSecrets', async () => {
    await writeSecrets(grown);
    expect(await snapshotOf(grown)).toContain(PRESENT_VALUE);
    stopWatching = await watchApi(grown, '/api/v1/namespaces/default/secrets/precious');
    await grown.edit(({ kubeadm }) => (kubeadm.encryptSecrets = true));
    await expectOnlyKey(grown, [first, second], 'key-1');
  });

  aside('has let a client read a Secret throughout', async () => {
    const { answers, failures } = await stopWatching();
    expect([failures, answers > 20]).toEqual([[], true]);
  });

  aside('shows no drift with encrypted Secrets', () => expectNoDrift(grown));

  chapter('outlives the master that it was made on', async () => {
    await grown.edit((spec) => spec.masters.shift());
    await grown.reaches('Ready');
    grown.master = second;
    expect([await nodesThroughKubeconfig(grown), await grown.etcdMembers()]).toEqual([['cp-2', 'w-1'], ['cp-2']]);
    expect(await first.run('ls -A /var/lib/etcd')).toBe('');
    await grown.deploy('client', 'cp-2');
    await grown.expectToReach('web', 'client');
  });

  chapter("that host then takes a cluster with the user's own endpoint and packages, and no network", async () => {
    const kubeadm = {
      network: 'none',
      controlPlaneEndpoint: first.address,
      packageRepository: { useHostSources: true },
    };
    await first.run('apt-get -qy remove kubectl');
    const bare = await new BriskCluster(m, site(), 'bare', first).create({
      masters: nodeList({ solo: first }),
      kubeadm,
    });
    await bare.reaches('Ready');
    expect(await bare.nodes()).toEqual({ solo: 'NotReady' });
    expect(await first.readFile('/etc/hosts')).not.toContain('metalflow');
  });
});
