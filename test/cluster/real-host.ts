import { openCluster } from '../../activities/kubeadm/cluster-access.js';
import { runningClusterOf } from '../../activities/kubeadm/running-cluster.js';
import { overSsh } from '../../adapters/kubeadm/ssh-hosts.js';
import { SshHosts } from '../../adapters/ssh/hosts.js';
import { STATE } from '../../domain/node/paths.js';
import { CONFIG_MAPS, NODES } from '../../domain/resource/builtin.js';
import { sshTargetOf } from '../../domain/ssh/target.js';
import { testHostContract } from '../kubeadm/host-contract.js';

/** The adapters on the only master of a cluster that has not been edited. Each test leaves it as it was. */
export function testRealHost(chapter, m, clusterOf) {
  let ssh;
  beforeAll(() => void (ssh = new SshHosts(m.api)));
  afterAll(() => ssh?.close());

  testHostContract(chapter, async () => ({ provisioning: await clusterOf().read(), hosts: overSsh(ssh) }));

  const onMaster = async (work) => {
    const running = runningClusterOf(await clusterOf().read());
    return overSsh(ssh).withHost(sshTargetOf(running, running.masters[0]), work);
  };

  chapter('reads on the master need no tunnel, and a refusal reads as it does through one', () =>
    onMaster(async (host) => {
      const { cluster: api } = await openCluster(host, { readsOnMaster: true });
      const { cluster: tunnelled } = await openCluster(host);
      const roots = { namespace: 'default', name: 'kube-root-ca.crt' };
      const read = (from) =>
        Promise.all([
          from.get(CONFIG_MAPS, roots),
          from.get(CONFIG_MAPS, { ...roots, name: "it's [not] $here" }),
          from.list(NODES, { metadataOnly: true }).then((nodes) => nodes.map((node) => Object.keys(node))),
        ]);
      expect(await read(api)).toEqual(await read(tunnelled));
      expect(api.transport['agent'].totalSocketCount).toBe(0);

      const refusalOf = (from) =>
        from.list(NODES, { labelSelector: '!!' }).catch(({ code, message }) => [code, message]);
      expect(await refusalOf(api)).toEqual([400, (await refusalOf(tunnelled))[1]]);
    }),
  );

  chapter('a report that awaits a command shows what that has done', () =>
    onMaster(async ({ node, os }) => {
      const [master] = runningClusterOf(await clusterOf().read()).masters;
      const target = sshTargetOf(runningClusterOf(await clusterOf().read()), master);
      const script = `sleep 2; echo late >${STATE}/snapshot-for`;
      await ssh.withHost(target, (host) => host.startDetached({ name: 'kubeadm', script }));
      expect(await node.report(master.address, undefined, true)).toMatchObject({ busy: false, snapshotFor: 'late' });
      await os.files.remove([`${STATE}/snapshot-for`]);
    }),
  );

  chapter('a report has the ports that are taken on one address, on all, and over IPv6', () =>
    onMaster(async ({ node }) => {
      const { system } = await node.report(clusterOf().master.address);
      expect(system.listeningPorts).toEqual(expect.arrayContaining([2379, 22, 6443]));
      expect(system.listeningPorts).not.toContain(8081);
    }),
  );

  chapter("a fingerprint changes with a network card, but not with a pod's link", () =>
    onMaster(async ({ node }) => {
      const { master } = clusterOf();
      const fingerprint = () => node.fingerprint({ texts: [], hashes: [], kernel: [], packages: [], services: [] });
      const withLink = async (name) => {
        await master.run(`ip link add ${name} address 52:54:00:ff:ff:ff type veth peer name other-end`);
        return fingerprint().finally(() => master.run(`ip link delete ${name}`));
      };
      const before = await fingerprint();
      expect([await withLink('veth9'), await withLink('eth9')]).toEqual([before, expect.not.stringMatching(before)]);
    }),
  );

  chapter('a container that has yet to log is quoted with the words of the one before', async () => {
    await clusterOf().master.run('cd /var/log/pods/*_etcd-cp_*/etcd && touch 99.log');
    const { pods } = await onMaster(({ node }) => node.health());
    await clusterOf().master.run('rm -f /var/log/pods/*_etcd-cp_*/etcd/99.log');
    expect(pods.etcd).toMatchObject({ restarts: 99, lastLog: expect.stringContaining('"level"') });
  });
}
