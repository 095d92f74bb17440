import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { OWN_POD, staticPod } from '../support/kubeadm-cluster.js';
import { BRISK_API_SERVER, BRISK_KUBELET } from './brisk-cluster.js';

export const VERSION = '1.33.4';
/** Kubernetes 1.34 no longer has it. */
export const OLD_GATE = 'DevicePluginCDIDevices';
export const OWN_PORT = 8443;
const KUBECTL = 'kubectl --kubeconfig /etc/kubernetes/admin.conf';
// Once this folder is gone, only the manifest has the flag, as after an edit by hand. It spares each master a restart.
const PATCHES = '/root/patches';
const OWN_FLAG = [{ op: 'add', path: '/spec/containers/0/command/1', value: '--max-requests-inflight=444' }];
const ENCRYPTION_FOLDER = '/etc/kubernetes/keys';

const ENCRYPTION = JSON.stringify({
  apiVersion: 'apiserver.config.k8s.io/v1',
  kind: 'EncryptionConfiguration',
  resources: [
    { resources: ['secrets'], providers: [{ aescbc: { keys: [{ name: 'own', secret: btoa('k'.repeat(32)) }] } }] },
  ],
});

const rangeOf = ({ address }) => `10.244.${address.split('.')[3]}.0/24`;

/** The owner's own pod network: a bridge on each of `hosts`, with routes to the others. */
export function setUpNetwork(hosts) {
  const setUp = async (host) => {
    const ipam = { type: 'host-local', subnet: rangeOf(host) };
    const plugins = [{ type: 'bridge', bridge: 'cni0', isDefaultGateway: true, hairpinMode: true, ipam }];
    for (const peer of hosts.filter((other) => other !== host))
      await host.run(`ip route replace ${rangeOf(peer)} via ${peer.address}`);
    await host.run('mkdir -p /etc/cni/net.d');
    await host.writeFile(
      '/etc/cni/net.d/10-own.conflist',
      JSON.stringify({ cniVersion: '1.0.0', name: 'own', plugins }),
    );
  };
  return Promise.all(hosts.map(setUp));
}

function installPackages(site, host, { cgroupDriver, isUnusual }) {
  const { packageRepository, imageRepository } = site.kubeadm();
  const url = packageRepository.url.replace('{minor}', '1.33');
  return host.run(`set -e
    curl -fsSo /etc/apt/keyrings/kubernetes.asc ${url}Release.key
    echo 'deb [signed-by=/etc/apt/keyrings/kubernetes.asc] ${url} /' >/etc/apt/sources.list.d/kubernetes.list
    apt-get -q update
    DEBIAN_FRONTEND=noninteractive apt-get -qy -o Dpkg::Options::=--force-confold install containerd \\
      kubelet=${VERSION}-1.1 kubeadm=${VERSION}-1.1 kubectl=${VERSION}-1.1
    ${isUnusual ? 'apt-get -qy install containernetworking-plugins; rm -r /opt/cni' : "sed -i 's#/usr/lib/cni#/opt/cni/bin#' /etc/containerd/config.toml"}
    sed -i /etc/containerd/config.toml \\
      -e '/^\\[plugins."io.containerd.grpc.v1.cri"\\]/a sandbox_image = "${imageRepository}/pause:3.10"'
    cat >>/etc/containerd/config.toml <<TOML
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = ${cgroupDriver === 'systemd'} }
TOML
    systemctl restart containerd
    sysctl net.ipv4.ip_forward=1`);
}

function initConfig(site, name, { address }, { controlPlaneEndpoint, cgroupDriver, isUnusual }) {
  const { imageRepository, config } = site.kubeadm();
  const kubeadm = { apiVersion: 'kubeadm.k8s.io/v1beta4' };
  const apiServer = {
    certSANs: ['api.edge.example'],
    extraArgs: [
      ...BRISK_API_SERVER,
      ...(isUnusual ? [{ name: 'bind-address', value: address }] : []),
      { name: 'event-ttl', value: '3h' },
      { name: 'encryption-provider-config', value: `${ENCRYPTION_FOLDER}/config.json` },
    ],
    extraVolumes: [{ name: 'keys', hostPath: ENCRYPTION_FOLDER, mountPath: ENCRYPTION_FOLDER, readOnly: true }],
  };
  const cluster = { kubernetesVersion: `v${VERSION}`, clusterName: 'by-hand', controlPlaneEndpoint, imageRepository };
  const scheduler = { extraArgs: isUnusual ? [{ name: 'feature-gates', value: `${OLD_GATE}=true` }] : [] };
  const networking = { podSubnet: '10.244.0.0/16' };
  return [
    {
      ...kubeadm,
      kind: 'InitConfiguration',
      nodeRegistration: { name },
      patches: { directory: PATCHES },
      localAPIEndpoint: { bindPort: isUnusual ? OWN_PORT : 6443 },
    },
    {
      ...kubeadm,
      kind: 'ClusterConfiguration',
      ...config.ClusterConfiguration,
      ...cluster,
      networking,
      apiServer,
      scheduler,
    },
    {
      apiVersion: 'kubelet.config.k8s.io/v1beta1',
      kind: 'KubeletConfiguration',
      ...config.KubeletConfiguration,
      ...BRISK_KUBELET,
      cgroupDriver,
      maxPods: 77,
      featureGates: isUnusual ? { [OLD_GATE]: true } : undefined,
    },
    {
      apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
      kind: 'KubeProxyConfiguration',
      ...config.KubeProxyConfiguration,
    },
  ]
    .map((document) => JSON.stringify(document))
    .join('\n---\n');
}

/**
 * A cluster from plain kubeadm commands, with settings of its owner's. `masters` and `workers` are hosts by node name. One
 * that `isUnusual` has Debian's CNI plugins, an API server on one address and `OWN_PORT`, and `OLD_GATE`.
 */
export async function buildByHand(site, { masters, workers = {}, ...more }) {
  const options = { controlPlaneEndpoint: undefined, cgroupDriver: 'systemd', isUnusual: false, ...more };
  const nodes = Object.entries({ ...masters, ...workers });
  const [[firstName, first], ...others] = nodes;
  await Promise.all(nodes.map(([, host]) => installPackages(site, host, options)));
  await setUpNetwork(nodes.map(([, host]) => host));
  for (const host of Object.values(masters)) {
    await host.run(`mkdir -p ${ENCRYPTION_FOLDER} ${PATCHES}`);
    await host.writeFile(`${PATCHES}/kube-apiserver+json.json`, JSON.stringify(OWN_FLAG));
    await host.writeFile(`${ENCRYPTION_FOLDER}/config.json`, ENCRYPTION, 0o600);
  }

  await first.writeFile('/root/init.yaml', initConfig(site, firstName, first, options));
  const printed = await first.run('kubeadm init --config /root/init.yaml --upload-certs');
  const join = (await first.run('kubeadm token create --print-join-command')).trim();
  const asMaster = `--control-plane --patches ${PATCHES} ${/--certificate-key \w+/.exec(printed)?.[0]}`;
  for (const [name, host] of others) await host.run(`${join} --node-name ${name} ${name in masters ? asMaster : ''}`);

  const [lastName] = nodes.at(-1);
  await first.run(`set -e
    ${KUBECTL} wait --timeout 5m --for condition=Ready nodes --all
    ${KUBECTL} wait --timeout 5m --for condition=Available -n kube-system deployment/coredns
    ${KUBECTL} create secret generic own --from-literal note=only-with-the-key
    ${KUBECTL} label node ${lastName} example.com/rack=r7
    ${KUBECTL} taint node ${lastName} dedicated=edge:PreferNoSchedule`);
  await first.writeFile(OWN_POD, staticPod(site.toolboxImage));
  await first.run(`timeout 120 sh -c 'until ${KUBECTL} get pods -A | grep -q "balancer.*Running"; do sleep 2; done'`);
  for (const host of Object.values(masters)) await host.run(`rm -r ${PATCHES}`);
}

/** A load balancer, which passes each connection to the first of `addresses` that takes it. */
export async function startBalancer(address, addresses) {
  const sockets = new Set();
  const server = createServer(async (client) => {
    sockets.add(client.on('error', () => {}));
    for (const host of addresses) {
      const master = connect({ host, port: 6443 });
      sockets.add(master.on('error', () => {}));
      const taken = await once(master, 'connect', { signal: AbortSignal.timeout(1000) }).catch(() => undefined);
      if (taken) return pipeline(client, master, client, () => {});
      master.destroy();
    }
    client.destroy();
  });
  await once(server.listen(0, address), 'listening');
  return {
    endpoint: `${address}:${server.address().port}`,
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
