import { newerKernelPackages } from '../../lab/hosts/artifacts.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { LabCluster, nodeList } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { story } from '../support/story.js';

// Neither call answers the worker. The first is lost, and the second takes effect once the worker is dead.
const HELD_SYSTEMCTL = `#!/bin/sh
if [ "$1" = reboot ]; then
  [ ! -e /var/log/reboot-calls ] ||
    systemd-run --quiet sh -c 'until [ -e /run/go-on ]; do sleep 1; done; sleep 5; /bin/systemctl reboot'
  echo asked >>/var/log/reboot-calls
  sleep 600
  exit 1
fi
exec /bin/systemctl "$@"
`;

describeWithKubernetesLab('a patch of a virtual machine', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const chapter = story(45 * 60_000);
  let vm, cluster;

  // An emulated API server would hardly start under the new kernel, and with two processors QEMU 7.2 may crash its boot.
  chapter('it joins a cluster', async () => {
    const master = await site().startNode();
    vm = await site().startNode({ system: 'virtual-machine', processors: 1 });
    cluster = new LabCluster(m, site(), 'virtual', master);
    await cluster.create({ masters: nodeList({ cp: master }), workers: nodeList({ vm }) });
    await cluster.reaches('Ready');
  });

  chapter('a new kernel boots once, though the worker is killed just before and just after it asks', async () => {
    const { url } = await site().lab.addRepository('kernel', { contents: newerKernelPackages().path });
    await vm.writeFile('/etc/apt/sources.list.d/kernel.list', `deb [trusted=yes] ${url} /\n`);
    await vm.writeFile('/usr/local/sbin/systemctl', HELD_SYSTEMCTL, 0o755);
    const before = await vm.run('uname -r');

    await cluster.edit((spec) => (spec.os = { patchLevel: 'december' }));
    for (const calls of [1, 2]) {
      const isAsked = async () => expect(await vm.readFile('/var/log/reboot-calls')).toBe('asked\n'.repeat(calls));
      await eventually(isAsked, { ...cluster.pace, intervalMs: 5000 });
      await m.worker.kill();
      if (calls === 2) await vm.run('touch /run/go-on');
      await m.worker.start();
    }

    const { kubeadm } = await cluster.reaches('Ready');
    const kernel = (await vm.run('uname -r')).trim();
    expect([vm.reboots, kernel === before.trim()]).toEqual([1, false]);
    const member = kubeadm.members.find(({ name }) => name === 'vm');
    expect([member.kernel, member.patchLevel, member.rebootRequired]).toEqual([kernel, 'december', undefined]);
    expect(await cluster.nodes()).toEqual({ cp: 'v1.34.3', vm: 'v1.34.3' });
  });
});
