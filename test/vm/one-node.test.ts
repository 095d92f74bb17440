import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { SLOWLY } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { story } from '../support/story.js';
import { createOn, startVirtualMachine } from './emulated-master.js';

const NODE_PORT = 30080;
const MODULES = "lsmod | cut -d ' ' -f 1 | grep -xE 'overlay|br_netfilter' | sort | xargs";
const SWAP = "tail -n +2 /proc/swaps | cut -d ' ' -f 1 | sort | xargs";
const FREEZE_DPKG_IN_KUBELET = `until [ -e /usr/bin/kubelet.dpkg-new ]; do sleep 0.2; done
  kill -STOP "$(grep -lx dpkg /proc/[0-9]*/comm | cut -d / -f 3)"`;

describeWithKubernetesLab('a virtual machine', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const chapter = story(45 * 60_000);
  let vm, cluster;
  const says = async (script) => (await vm.run(script)).trim();
  const bootId = () => says('cat /proc/sys/kernel/random/boot_id');

  async function expectFitKernel() {
    expect(await says(MODULES)).toBe('br_netfilter overlay');
    expect(await says(SWAP)).toBe('');
    expect(
      await says(
        'cd /proc/sys; cat net/ipv4/ip_forward net/bridge/bridge-nf-call-iptables fs/inotify/max_user_* | xargs',
      ),
    ).toBe('1 1 512 524288');
  }

  /** Asks from outside, since each kubectl would take an emulated processor from the control plane for seconds. */
  function untilWebAnswers() {
    const ask = async () =>
      (await fetch(`http://${vm.address}:${NODE_PORT}`, { signal: AbortSignal.timeout(5000) })).text();
    return eventually(async () => expect(await ask()).toMatch(/^web-/), { ...SLOWLY, intervalMs: 5000 });
  }

  /** The worker is stopped, so the host has to do all of it. */
  async function expectToComeBack(earlierBoot) {
    await eventually(async () => expect(await bootId()).not.toBe(earlierBoot), { ...SLOWLY, intervalMs: 5000 });
    await untilWebAnswers();
    await cluster.expectToReach('web', 'web');
    expect(await cluster.nodes()).toEqual({ vm: `v${site().kubeadm().version}` });
    await expectFitKernel();
  }

  chapter('starts with two kinds of swap, cgroup v2, and no module that Kubernetes needs', async () => {
    vm = await startVirtualMachine(site());
    await eventually(async () => expect(await says(SWAP)).toBe('/dev/vdb /dev/zram0'));
    expect(await says('stat -f -c %T /sys/fs/cgroup')).toBe('cgroup2fs');
    expect(await says(MODULES)).toBe('');
    expect(await says('cat /proc/sys/fs/inotify/max_user_instances')).toBe('128');
  });

  chapter('becomes a cluster, though it loses power while dpkg unpacks the kubelet', async () => {
    cluster = await createOn(vm, m, site());

    await vm.run(FREEZE_DPKG_IN_KUBELET);
    await vm.kill();
    await m.worker.stop();
    await vm.start();
    expect(await says("dpkg-query -W -f '${db:Status-Status}' kubelet")).toBe('half-installed');
    await m.worker.start();

    await cluster.reaches('Ready');
    expect(await says('dpkg --audit')).toBe('');
    await expectFitKernel();
    await cluster.deploy('web', 'vm');
    const service = { spec: { type: 'NodePort', ports: [{ port: 8080, nodePort: NODE_PORT }] } };
    await cluster.kubectl(`patch service web -p '${JSON.stringify(service)}'`);
    await cluster.expectToReach('web', 'web');
    expect((await cluster.kubectl("exec deployment/web -- sh -c 'ulimit -n'")).trim()).toBe('1048576');
  });

  chapter('comes back by itself after a reboot', async () => {
    await m.worker.stop();
    const boot = await bootId();
    await vm.run('systemd-run --on-active=2 --timer-property=AccuracySec=1 systemctl reboot');
    await expectToComeBack(boot);
  });

  chapter('comes back by itself after a power cut, and Metalflow finds nothing to do', async () => {
    const boot = await bootId();
    await vm.kill();
    await vm.start();
    await expectToComeBack(boot);

    const containers = await cluster.containersOf('-l app=web');
    await m.worker.start();
    await cluster.lookAgain();
    await cluster.reaches('Ready');
    expect(await cluster.containersOf('-l app=web')).toEqual(containers);
  });
});
