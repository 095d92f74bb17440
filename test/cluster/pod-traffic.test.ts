import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { nodeList } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { BriskCluster, PATIENTLY } from './brisk-cluster.js';
import { shareCluster } from './shared-cluster.js';

const PODS = '10.244.0.0/16';
const APT = 'apt-get -qq update && DEBIAN_FRONTEND=noninteractive apt-get -qq install';

describeWithKubernetesLab('hosts with firewalls, and with other tools at work', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const { chapter, aside } = shareCluster(() => cluster);
  let cp, w1, cluster;

  const says = (reason, words) =>
    eventually(async () => expect((await cluster.reaches(reason)).state.message).toMatch(words), {
      timeoutMs: 300_000,
      intervalMs: 1000,
    });
  /** The new rule is in force before the old one goes, so the check never finds the way open. */
  async function dropOnly(host, match) {
    await host.run(`iptables -t raw -I PREROUTING ${match} -j DROP`);
    for (const other of [cp, w1]) await other.attempt(`iptables -t raw -D PREROUTING ${other === host ? 2 : 1}`);
    await cluster.lookAgain();
  }

  chapter('ufw is found before anything is installed', async () => {
    [cp, w1] = await site().startNodes(2);
    await cp.run(`${APT} ufw && sed -i s/IPV6=yes/IPV6=no/ /etc/default/ufw && ufw logging off`);
    await cp.run('ufw allow 22/tcp && ufw --force enable');
    await w1.run(`${APT} iptables && iptables -t raw -A PREROUTING -i eth0 -s ${PODS} -j DROP`);
    cluster = await new BriskCluster(m, site(), 'traffic', cp).create({
      masters: nodeList({ cp }),
      workers: nodeList({ w1 }),
    });
    expect((await cluster.reaches('HostUnfit')).state.message).toContain('cp: ufw blocks 6443/tcp, 10250/tcp');
    expect((await cp.attempt('command -v kubeadm')).code).not.toBe(0);
  });

  chapter('a firewall that drops pod traffic between two nodes keeps the cluster from Ready', async () => {
    await cp.run('ufw allow 6443,10250/tcp');
    await cluster.lookAgain();
    const { state, nodes } = await cluster.reaches('PodTrafficBlocked');
    expect(state.message).toMatch(/^Pod traffic does not pass from cp to w1, from w1 to cp\. Most likely a firewall/);
    expect(nodes.map((node) => node.state)).not.toContain('Ready');
    expect(Object.values(await cluster.nodes())).not.toContain('NotReady');
  });

  chapter('so does a path that loses large packets', async () => {
    await dropOnly(w1, `-i eth0 -s ${PODS} -m length --length 1400:65535`);
    await says('PodTrafficBlocked', /^Pods connect from w1 to cp, but large packets are lost.*MTU/);
  });

  chapter('and a Service or DNS that is out of reach', async () => {
    await dropOnly(w1, '-i cni0 -p tcp -d 10.96.0.1');
    await says('PodTrafficBlocked', /^A pod on w1 cannot reach the Service kubernetes/);
    await dropOnly(w1, '-i cni0 -p udp --dport 53');
    await says('PodTrafficBlocked', /^A pod on w1 gets no answer from the cluster's DNS/);
  });

  chapter('once the way is open it becomes Ready by itself, and the check leaves nothing behind', async () => {
    await w1.run('iptables -t raw -F PREROUTING');
    await cluster.reaches('Ready');
    expect(await cluster.kubectl('get pods -A -o name')).not.toContain('probe');
    for (const host of [cp, w1]) {
      const names = () => host.run('cat /proc/[0-9]*/comm || :');
      await eventually(async () => expect(await names()).not.toMatch(/systemd-socket|nsenter/), { timeoutMs: 90_000 });
    }
  });

  aside('what another tool has undone is set again, and nothing restarts', async () => {
    const state = (host) =>
      host.run(`grep metalflow /etc/hosts; cat /proc/sys/net/ipv4/ip_forward /etc/sysctl.d/zz-metalflow.conf
        apt-mark showhold; ls /etc/cni/net.d /etc/systemd/system/containerd.service.d
        systemctl show -p MainPID containerd kubelet; ctr -n k8s.io tasks list | grep RUNNING | sort`);
    // Until the probes have ended. Each other pod has a sandbox and one container, and CoreDNS may be on either node.
    await eventually(async () => {
      const tasks = await Promise.all([cp, w1].map((host) => host.run('ctr -n k8s.io tasks list | grep -c RUNNING')));
      expect(Number(tasks[0]) + Number(tasks[1])).toBe(2 * (await cluster.get('pods -A')).items.length);
    }, PATIENTLY);
    const before = [await state(cp), await state(w1)];
    expect(before[1]).toContain('containerd\nkubeadm\nkubectl\nkubelet\n');
    await cp.run('apt-mark unhold containerd kubelet; rm /etc/systemd/system/*.d/10-metalflow-*');
    await w1.run(`echo "127.0.0.1 localhost" >/tmp/hosts; grep registry /etc/hosts >>/tmp/hosts; cat /tmp/hosts >/etc/hosts
      echo 0 >/proc/sys/net/ipv4/ip_forward; rm /etc/sysctl.d/zz-metalflow.conf /etc/cni/net.d/*`);
    await cp.run("sed -i 's/.* kubernetes-api/127.0.0.9 printer kubernetes-api/' /etc/hosts");
    await cluster.lookAgain();
    await cluster.reaches('Ready');
    expect([await state(cp), await state(w1)]).toEqual(before);
    expect(await cp.readFile('/etc/hosts')).toContain('127.0.0.9 printer\n');
  });

  aside('what would take a restart is a warning', async () => {
    await w1.run("sed -i 's/SystemdCgroup = true/SystemdCgroup = false/' /etc/containerd/config.toml");
    await cluster.lookAgain();
    await cluster.reaches('Ready');
    expect((await m.cli(['status', 'traffic'])).stdout).toMatch(/Warning: w1: .* no longer shows SystemdCgroup = true/);
  });

  chapter('a CoreDNS that does not start is quoted, with its log or its last warning', async () => {
    const edit = async (patch) => {
      await cluster.kubectl(`-n kube-system patch ${patch}`);
      await cluster.kubectl('-n kube-system delete replicasets,pods -l k8s-app=kube-dns --force');
      await eventually(async () => {
        expect((await cluster.get('-n kube-system deployment coredns')).status.availableReplicas).toBeUndefined();
      });
    };
    const quoted = (words) =>
      eventually(
        async () => {
          await cluster.lookAgain();
          expect((await cluster.reaches('NodesNotReady')).state.message).toMatch(words);
        },
        { timeoutMs: 180_000, intervalMs: 3000 },
      );
    await edit(`configmap coredns -p '{"data":{"Corefile":".:53 {\\n nonsense\\n}"}}'`);
    await quoted(/^No CoreDNS pod is available\. The pod kube-system\/coredns-.*nonsense/);
    await edit(
      `deployment coredns --type json -p '[{"op":"replace","path":"/spec/template/spec/volumes/0/configMap/name","value":"gone"}]'`,
    );
    await quoted(/\(ContainerCreating\): "MountVolume.*"gone" not found/);
  });
});
