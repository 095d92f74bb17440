import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { LabCluster, nodeList, SLOWLY } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { story } from '../support/story.js';

describeWithKubernetesLab('a virtual machine in a pool', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const chapter = story();
  let vm, cluster;

  const giveModule = (name) =>
    cluster.edit(({ pools }) => (pools.video.os = { modules: [name], hugepages: { '2Mi': 16 } }));
  const pods = () => cluster.kubectl('get pods -l app=web -o name');

  chapter('joins a cluster', async () => {
    const cp = await site().startNode();
    vm = await site().startNode({ system: 'virtual-machine' });
    cluster = await new LabCluster(m, site(), 'pooled', cp).create({
      masters: nodeList({ cp }),
      workers: [{ vm: { address: vm.address, pool: 'video' } }],
      pools: { video: {} },
    });
    await cluster.reaches('Ready');
    await cluster.deploy('web', 'vm');
  });

  chapter('a module that its kernel lacks is refused before any change', async () => {
    const state = async () => [await vm.run("find /etc -type f -printf '%p %T@\\n' | sort"), await pods()];
    const before = await state();
    await giveModule('no_such_module');
    expect((await cluster.reaches('HostUnfit')).state.message).toContain('no_such_module');
    expect([await state(), vm.reboots]).toEqual([before, 0]);
  });

  chapter('gets a module and large pages by a drain and a reboot, and its Node reports the pages', async () => {
    const before = await pods();
    await giveModule('dummy');
    await cluster.reaches('Ready');
    expect([vm.reboots, await vm.run('grep -c "^dummy " /proc/modules')]).toEqual([1, '1\n']);
    const node = () => cluster.get('node vm');
    await eventually(async () => expect((await node()).status.capacity['hugepages-2Mi']).toBe('32Mi'), SLOWLY);
    // A pod keeps its name through a reboot, but not through an eviction.
    expect(await pods()).not.toContain(before);
    expect((await node()).spec.unschedulable).toBeUndefined();
  });
});
