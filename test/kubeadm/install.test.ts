import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runningClusterOf } from '../../activities/kubeadm/running-cluster.js';
import { fetchFlannel } from '../../activities/kubeadm/steps/apply-manifests.js';
import { overSsh } from '../../adapters/kubeadm/ssh-hosts.js';
import { KubeApi } from '../../adapters/kubernetes/api.js';
import { parseKubeconfig } from '../../adapters/kubernetes/kubeconfig.js';
import { SshHosts } from '../../adapters/ssh/hosts.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { CONFIG_MAPS, EVENTS, NODES, SECRETS } from '../../domain/resource/builtin.js';
import { sshTargetOf } from '../../domain/ssh/target.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import {
  diskState,
  kubeadmCalls,
  LabCluster,
  nodeList,
  startWatchedNodes,
  OWN_POD,
  staticPod,
} from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { story } from '../support/story.js';
import { testCommandsThatDial } from './from-my-machine.js';

const addOns = (text) => ({
  metadata: { namespace: 'default', name: 'add-ons' },
  data: {
    'site.yaml': `\uFEFFapiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: site}\r\ndata: {text: ${text}}\r\n`,
  },
});

describeWithKubernetesLab('a two-node cluster', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const chapter = story();
  let cp, worker, edge;

  const logins = async () => (await cp.sshdLog()).match(/Starting session|Accepted publickey/g).length;

  chapter('a stale address that leads to another machine stops the install before any write', async () => {
    [cp, worker] = await startWatchedNodes(site(), 2);
    await worker.writeFile('/etc/fstab', '/dev/vda1 / ext4 defaults 0 1\n/swap.img none swap sw 0 0\n');
    await m.api.apply(CONFIG_MAPS, addOns('one'));
    const before = await Promise.all([cp, worker].map(diskState));
    edge = await new LabCluster(m, site(), 'edge', cp).create({
      masters: nodeList({ 'cp-1': cp }),
      workers: [{ 'w-1': { address: worker.address, 'mac-address': '52:54:00:00:00:99' } }],
      kubeadm: { manifests: ['add-ons'] },
    });
    expect((await edge.reaches('WrongHost')).state.message).toContain('52:54:00:00:00:99');
    expect(await Promise.all([cp, worker].map(diskState))).toEqual(before);
  });

  chapter('so does a host that holds another cluster', async () => {
    await worker.writeFile('/etc/kubernetes/kubelet.conf', "someone else's");
    const before = await Promise.all([cp, worker].map(diskState));
    const marks = { labels: { rack: 'r1' }, taints: [{ key: 'dedicated', value: 'edge', effect: 'NoSchedule' }] };
    await edge.edit(
      (spec) => (spec.workers = [{ 'w-1': { address: worker.address, 'mac-address': worker.mac, ...marks } }]),
    );
    expect((await edge.reaches('HostHoldsAnotherCluster')).state.message).toContain('w-1');
    expect(await m.cli(['exec', 'edge', '--node', 'w-1', '--', 'touch', '/root/reached'])).toMatchObject({ code: 1 });
    expect(await Promise.all([cp, worker].map(diskState))).toEqual(before);
  });

  chapter('so do an sshd with no tunnels, the file of another pod network and a resolver on loopback', async () => {
    await worker.run('rm -r /etc/kubernetes');
    await cp.configureSshd('AllowTcpForwarding no');
    // The connection that is kept would still forward.
    await cp.restart();
    await worker.writeFile('/etc/cni/net.d/10-calico.conflist', '{}');
    await worker.run("echo 'nameserver 127.0.0.1' >>/etc/resolv.conf");
    const before = await Promise.all([cp, worker].map(diskState));
    await edge.lookAgain();
    const { message } = (await edge.reaches('HostUnfit', { pass: ['HostHoldsAnotherCluster'] })).state;
    expect(message).toMatch(/cp-1: .*AllowTcpForwarding.*\nw-1: .*10-calico.*\nw-1: \/etc\/resolv\.conf/);
    expect(await Promise.all([cp, worker].map(diskState))).toEqual(before);
    await cp.configureSshd('LogLevel VERBOSE');
    await worker.run("rm /etc/cni/net.d/10-calico.conflist; sed -i '$d' /etc/resolv.conf");
  });

  chapter('a file that containerd imports, and that undoes our settings, is named', async () => {
    const imported = '/etc/containerd/registry.toml';
    await worker.writeFile(
      imported,
      'version = 2\n[plugins."io.containerd.grpc.v1.cri".registry]\nconfig_path = "/etc/certs"\n',
    );
    await worker.run(`sed -i '1i imports = ["${imported}"]' /etc/containerd/config.toml`);
    // What the install has to get past.
    await cp.run('mkdir -p /var/lib/etcd/lost+found');
    await cp.writeFile('/usr/local/bin/kubeadm', '#!/bin/sh\nexit 1\n', 0o755);
    await cp.writeFile(OWN_POD, staticPod(site().toolboxImage));
    await edge.lookAgain();
    expect((await edge.reaches('ContainerdConfigInvalid', { pass: ['HostUnfit'] })).state.message).toContain(imported);
    await worker.writeFile(imported, 'version = 2\n');
  });

  chapter(
    "hosts become a cluster whose kubeconfig works, past a stale kubeadm, etcd's own disk and a static pod",
    async () => {
      await edge.lookAgain();
      const { kubeadm } = await edge.reaches('Ready', { pass: ['ContainerdConfigInvalid'] });
      expect((await edge.get('-n kube-system pod/balancer-cp-1')).status.phase).toBe('Running');
      expect(kubeadm).toMatchObject({
        version: '1.34.3',
        server: `https://${cp.address}:6443`,
        identity: expect.stringMatching(/^sha256:/),
      });
      expect(Date.parse(kubeadm.certificatesExpireAt)).toBeGreaterThan(Date.now() + 360 * 86_400_000);
      expect(await m.worker.metrics()).toContain(
        `metalflow_certificate_expiry_timestamp_seconds{namespace="default",cluster="edge"} ${Date.parse(kubeadm.certificatesExpireAt) / 1000}`,
      );

      const api = new KubeApi(parseKubeconfig((await m.cli(['kubeconfig', 'edge'])).stdout));
      const [master, node] = await api.list(NODES).finally(() => api.close());
      expect(master.spec.taints).toEqual([{ key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' }]);
      expect(node).toMatchObject({
        metadata: { name: 'w-1', labels: { rack: 'r1' } },
        spec: { taints: [{ key: 'dedicated' }] },
      });
      expect(await edge.nodes()).toEqual({ 'cp-1': 'v1.34.3', 'w-1': 'v1.34.3' });

      expect(
        (await m.api.get(SECRETS, { namespace: 'default', name: 'edge-kubeconfig' })).metadata.ownerReferences,
      ).toBeUndefined();
      expect((await m.api.get(CONFIG_MAPS, { namespace: 'default', name: 'edge-configmap' })).data).toEqual({
        'MASTER_cp-1': cp.address,
        'WORKER_w-1': worker.address,
      });
      expect((await m.cli(['logs', 'edge'])).stdout).toContain('w-1 | This node has joined the cluster');
      expect(await worker.run('apt-mark showhold')).toBe('containerd\nkubeadm\nkubectl\nkubelet\n');
      expect(await worker.readFile('/etc/fstab')).toBe('/dev/vda1 / ext4 defaults 0 1\n# /swap.img none swap sw 0 0\n');
      expect([await kubeadmCalls(cp, 'init'), await kubeadmCalls(worker, 'join')]).toEqual([1, 1]);
    },
  );

  chapter('a pod on one node reaches a Service on the other by its DNS name', async () => {
    await Promise.all([edge.deploy('here', 'cp-1'), edge.deploy('there', 'w-1')]);
    await edge.expectToReach('there', 'here');
    await edge.expectToReach('here', 'there');
  });

  chapter('manifests and labels follow their edits', async () => {
    expect((await edge.get('configmap site')).data).toEqual({ text: 'one' });
    await m.api.apply(CONFIG_MAPS, addOns('two'));
    await eventually(async () => expect((await edge.get('configmap site')).data).toEqual({ text: 'two' }), {
      intervalMs: 1000,
    });

    await edge.edit((spec) => Object.assign(spec.workers[0]['w-1'], { labels: { zone: 'z1' }, taints: [] }));
    await edge.reaches('Ready');
    const { metadata, spec } = await edge.get('node w-1');
    expect([metadata.labels.rack, metadata.labels.zone, spec.taints]).toEqual([undefined, 'z1', undefined]);
  });

  chapter('an edit that installs nothing, or that is refused, needs no SSH', async () => {
    await m.rests(PROVISIONINGS, edge.name);
    const before = await logins();
    await edge.edit((spec) => (spec.kubeadm.drainTimeout = '5m'));
    await edge.reaches('Ready');
    await edge.edit((spec) => (spec.kubeadm.version = '1.33.4'));
    await edge.reaches('DowngradeRefused');
    await edge.edit((spec) => (spec.kubeadm.version = 'v1.34.3'));
    await edge.reaches('Ready');
    expect(await logins()).toBe(before);
  });

  chapter("a master fetches Flannel's manifest, here from the lab's server", async () => {
    const manifest = `kind: ConfigMap\ndata: {net-conf.json: '{"Network": "10.244.0.0/16"}'}\n`;
    writeFileSync(join(site().lab.server.folder, 'flannel.yml'), manifest);
    const release = {
      url: 'https://registry.lab/flannel.yml',
      sha256: createHash('sha256').update(manifest).digest('hex'),
    };
    const cluster = runningClusterOf(await edge.read());
    const ssh = new SshHosts(m.api);
    const fetching = overSsh(ssh).withHost(sshTargetOf(cluster, cluster.masters[0]), (host) =>
      fetchFlannel(host, '10.32.0.0/12', undefined, release),
    );
    expect(JSON.stringify(await fetching.finally(() => ssh.close()))).toContain('10.32.0.0/12');
  });

  chapter('no token, key or kubeconfig is in any history, event, status or log', async () => {
    const kept = JSON.stringify([await m.api.list(EVENTS), await edge.read()]);
    const recorded = kept + (await m.everythingRecorded());
    expect(recorded).toContain('Create the cluster on cp-1');
    expect(recorded).toContain('joinNodes');

    const admin = await cp.readFile('/etc/kubernetes/admin.conf');
    const keys = [site().lab.privateKey, await cp.readFile('/etc/kubernetes/pki/ca.key')].map(
      (pem) => pem.split('\n')[3],
    );
    for (const secret of [...keys, /client-key-data: (\S+)/.exec(admin)[1].slice(100, 160)])
      expect(recorded).not.toContain(secret);
    const token = /\b[a-z0-9]{6}\.[a-z0-9]{16}\b/;
    for (const pattern of [token, /PRIVATE KEY/, /client-key-data/, /LS0tLS1CRUdJTi/])
      expect(recorded).not.toMatch(pattern);
    expect(await worker.run('cat /var/lib/metalflow/commands/*/run-*/output; ls /run')).not.toMatch(
      new RegExp(`${token.source}|metalflow-join`),
    );
  });

  testCommandsThatDial(chapter, m, () => ({ cp, worker, edge, site: site() }));
});
