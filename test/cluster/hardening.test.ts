import { conditionOf } from '../../domain/resource/status.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { LabCluster, nodeList } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { failingItems, KNOWN_FAILURES } from './cis.js';
import { expectNoDrift } from './drift.js';
import { testRealHost } from './real-host.js';
import { PRESENT_VALUE, snapshotOf, writeSecrets } from './secrets-at-rest.js';
import { shareCluster } from './shared-cluster.js';

describeWithKubernetesLab('a new cluster with no options', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const { chapter, aside } = shareCluster(() => cluster);
  let cp, worker, cluster;

  const expectLogs = async () => {
    expect(await cluster.kubectl('logs hello')).toBe('hello\n');
    expect(await cluster.kubectl('-n kube-system logs kube-scheduler-cp --tail 1')).not.toBe('');
  };

  chapter('is installed, and gives the logs of pods on every node', async () => {
    [cp, worker] = await site().startNodes(2);
    cluster = new LabCluster(m, site(), 'plain', cp);
    await cluster.create({ masters: nodeList({ cp }), workers: nodeList({ w1: worker }) });
    await cluster.reaches('Ready');
    expect(conditionOf(await cluster.read(), 'Healthy')).toMatchObject({ status: 'True' });
    const containers = [{ name: 'hello', image: site().toolboxImage, command: ['sh', '-c', 'echo hello; sleep 9999'] }];
    await cluster.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'hello' }, spec: { containers } });
    await cluster.kubectl('wait --for=condition=Ready --timeout=60s pod/hello');
    await expectLogs();
  });

  aside('passes all but two scored items of the CIS benchmark', async () => {
    expect(await failingItems([cp], [worker])).toEqual(KNOWN_FAILURES);
  });

  aside('encrypts Secrets, and logs who touched one but not its value', async () => {
    await writeSecrets(cluster);
    expect(await snapshotOf(cluster)).not.toContain(PRESENT_VALUE);
    const log = await cp.readFile('/var/log/kubernetes/audit.log');
    expect(log).toMatch(/"verb":"patch".*"kubernetes-admin".*"name":"precious"/);
    expect([PRESENT_VALUE, btoa(PRESENT_VALUE)].filter((word) => log.includes(word))).toEqual([]);
  });

  aside('filters system calls, reserves memory, and asks for a graceful shutdown', async () => {
    expect(await cluster.kubectl('exec hello -- grep ^Seccomp: /proc/1/status')).toMatch(/\s2\n/);
    const { capacity, allocatable } = (await cluster.get('node w1')).status;
    expect(parseInt(capacity.memory) - parseInt(allocatable.memory)).toBe(384 * 1024);
    // The lab's hosts have no logind that could grant it.
    const { kubeletconfig } = JSON.parse(await cluster.kubectl('get --raw /api/v1/nodes/w1/proxy/configz'));
    expect(kubeletconfig.shutdownGracePeriod).toBe('30s');
  });

  aside('tells whoever applies a NetworkPolicy that it has no effect, and the status too', async () => {
    const spec = { podSelector: { matchLabels: { app: 'none' } } };
    const policy = { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata: { name: 'deny' }, spec };
    expect(await cluster.kubectl('apply -f - 2>&1', JSON.stringify(policy))).toMatch(
      /^Warning: .*does not enforce NetworkPolicies[^]*deny created/,
    );
    await cluster.lookAgain();
    await eventually(async () =>
      expect((await cluster.status()).warnings).toContainEqual(expect.stringContaining('it has default/deny')),
    );
  });

  aside('shows no drift', () => expectNoDrift(cluster));

  describe('has a master that does what the installer counts on', () => testRealHost(chapter, m, () => cluster));

  aside('can be set back to what kubeadm makes, but for its encryption', async () => {
    await cluster.edit((spec) => (spec.kubeadm.hardening = false));
    expect((await cluster.reaches('Ready')).kubeadm.encryptionKey).toBe('key-1');
    expect(await failingItems([cp], [worker])).toEqual(expect.arrayContaining(['1.2.5', '1.2.15', '1.2.16', '1.4.1']));
    await expectLogs();
  });
});
