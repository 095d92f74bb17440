import { overSsh } from '../../adapters/kubeadm/ssh-hosts.js';
import { SshHosts } from '../../adapters/ssh/hosts.js';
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

  testHostContract(story(), async () => {
    if (!cluster) {
      const cp = await site().startNode();
      cluster = await new LabCluster(m, site(), 'contract', cp).create({ masters: nodeList({ cp }) });
      await cluster.reaches('Ready');
      ssh = new SshHosts(m.api);
    }
    return { provisioning: await cluster.read(), hosts: overSsh(ssh) };
  });
});
