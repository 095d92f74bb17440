import { runningClusterOf } from '../../activities/kubeadm/running-cluster.js';
import { overSsh } from '../../adapters/kubeadm/ssh-hosts.js';
import { SshHosts } from '../../adapters/ssh/hosts.js';
import { sshTargetOf } from '../../domain/ssh/target.js';
import { testHostContract } from '../kubeadm/host-contract.js';
import { useInstallation } from '../support/installation.js';
import { LabCluster, nodeList } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { story } from '../support/story.js';

describeWithKubernetesLab('a real host', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  let cluster, ssh;
  afterAll(() => ssh?.close());

  const chapter = story();

  testHostContract(chapter, async () => {
    if (!cluster) {
      const cp = await site().startNode();
      cluster = await new LabCluster(m, site(), 'contract', cp).create({ masters: nodeList({ cp }) });
      await cluster.reaches('Ready');
      ssh = new SshHosts(m.api);
    }
    return { provisioning: await cluster.read(), hosts: overSsh(ssh) };
  });

  chapter('a container that has yet to log is quoted with the words of the one before', async () => {
    await cluster.master.run('cd /var/log/pods/*_etcd-cp_*/etcd && touch 99.log');
    const running = runningClusterOf(await cluster.read());
    const { pods } = await overSsh(ssh).withHost(sshTargetOf(running, running.masters[0]), ({ node }) => node.health());
    expect(pods.etcd).toMatchObject({ restarts: 99, lastLog: expect.stringContaining('"level"') });
  });
});
