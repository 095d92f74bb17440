import { BARE_METAL_HOSTS } from '../../domain/hosts/bare-metal-host.js';
import { kudJobName } from '../../domain/kud/job.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { CONFIG_MAPS, JOBS, PODS, SECRETS } from '../../domain/resource/builtin.js';
import { eventually } from './eventually.js';

let hostsMade = 0;

/** A host with a MAC and an address of its own. The addresses are on loopback, and nothing dials them. */
export function newHost() {
  const number = ++hostsMade;
  const hex = number.toString(16).padStart(4, '0');
  return {
    name: `host-${number}`,
    mac: `52:54:00:aa:${hex.slice(0, 2)}:${hex.slice(2)}`,
    address: `127.77.${number >> 8}.${number & 255}`,
  };
}

export function bareMetalHost(
  { name, mac, address },
  { namespace = 'default', labels = {}, state = 'provisioned', cpus = 8, spec = {}, status = {} } = {},
) {
  return {
    apiVersion: BARE_METAL_HOSTS.apiVersion,
    kind: BARE_METAL_HOSTS.kind,
    metadata: { namespace, name, labels },
    spec: { online: true, bootMACAddress: mac, ...spec },
    status: {
      provisioning: { state },
      hardware: { cpu: { count: cpus }, ramMebibytes: 16384, nics: [{ mac, ip: address }] },
      ...status,
    },
  };
}

/** `masters` and `workers` map node names to a host, or to the node's own settings. */
export function provisioning({ namespace, name }, { masters, workers = {}, labels = undefined, ...spec }) {
  const list = (nodes) =>
    Object.entries(nodes).map(([node, host]) => ({ [node]: host.mac ? { 'mac-address': host.mac } : host }));
  return {
    apiVersion: PROVISIONINGS.apiVersion,
    kind: PROVISIONINGS.kind,
    metadata: { namespace, name, labels },
    spec: { masters: list(masters), workers: list(workers), ...spec },
  };
}

/** A namespace with an SSH Secret, and a cluster of its own name to be applied in it. */
export async function newSite(metalflow, { hosts = 0, withSecret = true, hostOptions = {} } = {}) {
  const { api } = metalflow;
  const namespace = await metalflow.newNamespace();
  const ref = { namespace, name: namespace };
  if (withSecret)
    await api.create(SECRETS, { metadata: { namespace, name: 'ssh-key-secret' }, stringData: { id_rsa: 'unused' } });
  const jobName = { namespace, name: kudJobName(ref.name) };

  const site = {
    ...ref,
    ref,
    hosts: [],
    async addHost(options = hostOptions, host = newHost()) {
      await api.create(BARE_METAL_HOSTS, bareMetalHost(host, { namespace, ...options }));
      site.hosts.push(host);
      return host;
    },
    apply: (spec) => api.apply(PROVISIONINGS, provisioning(ref, spec)),
    read: () => api.get(PROVISIONINGS, ref),
    reaches: (phaseOrReason) => metalflow.reaches(PROVISIONINGS, ref, phaseOrReason),
    rests: () => metalflow.rests(PROVISIONINGS, ref),
    job: () => api.get(JOBS, jobName),
    configMap: (suffix) => api.get(CONFIG_MAPS, { namespace, name: `${ref.name}-${suffix}` }),
    endJob: (phase, message) => endInstaller(api, jobName, phase, message),
    async install(spec) {
      await site.apply(spec);
      await site.reaches('Installing');
      await site.endJob();
      await site.reaches('Ready');
      await site.rests();
    },
    async remove() {
      await api.delete(PROVISIONINGS, ref);
      await metalflow.isGone(PROVISIONINGS, ref);
    },
  };
  for (let made = 0; made < hosts; made++) await site.addHost();
  return site;
}

export function installerPod(api, { namespace, name }) {
  return eventually(async () => {
    const [job, pods] = await Promise.all([
      api.get(JOBS, { namespace, name }),
      api.list(PODS, { namespace, labelSelector: `job-name=${name}` }),
    ]);
    const pod = pods.find(({ metadata }) => job && metadata.ownerReferences?.[0].uid === job.metadata.uid);
    if (!pod) throw new Error(`Job ${name} has no pod.`);
    return pod;
  });
}

/** Stands in for the KUD image and its kubelet. The real Job controller does the rest. */
export async function endInstaller(api, jobName, phase = 'Succeeded', message = undefined) {
  const { metadata } = await installerPod(api, jobName);
  const terminated = { exitCode: phase === 'Succeeded' ? 0 : 2, message };
  const containerStatuses = [
    { name: 'kud', image: 'kud', imageID: '', ready: false, restartCount: 0, state: { terminated } },
  ];
  await api.patch(PODS, metadata, { status: { phase, containerStatuses } }, 'status');
}

export function readyCondition(resource) {
  return resource.status.conditions.find(({ type }) => type === 'Ready');
}
