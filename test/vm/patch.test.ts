import { newerKernelPackages } from '../../lab/hosts/artifacts.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { SLOWLY } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { story } from '../support/story.js';
import { createOn, startVirtualMachine } from './emulated-master.js';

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

  chapter('it becomes a cluster', async () => {
    vm = await startVirtualMachine(site());
    cluster = await createOn(vm, m, site(), { skipPodTrafficCheck: true });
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
      await eventually(isAsked, { ...SLOWLY, intervalMs: 5000 });
      await m.worker.kill();
      if (calls === 2) await vm.run('touch /run/go-on');
      await m.worker.start();
    }

    const { kubeadm } = await cluster.reaches('Ready');
    const kernel = (await vm.run('uname -r')).trim();
    expect([vm.reboots, kernel === before.trim()]).toEqual([1, false]);
    expect(kubeadm.members).toEqual([expect.objectContaining({ kernel, patchLevel: 'december' })]);
    expect(kubeadm.members[0].rebootRequired).toBeUndefined();
  });
});
