import { hostAddress, subnet } from '../network/address.js';
import { duration, objectName } from '../resource/fields.js';
import { z } from '../resource/zod.js';
import { changeStatus, valuesStatus } from './fleet-schema.js';
import { charts, files, offSite, registries } from './production-schema.js';

export const DEFAULT_POD_SUBNET = '10.244.0.0/16';
export const OLDEST_MINOR = 31;

const VERSION_RULE = 'must be a full Kubernetes version as text, such as 1.34.3';
const version = z
  .string({ error: VERSION_RULE })
  .max(16)
  .regex(/^v?1\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)$/, { error: VERSION_RULE, abort: true })
  .transform((text) => text.replace(/^v/, ''))
  .refine((text) => Number(text.split('.')[1]) >= OLDEST_MINOR, `must be 1.${OLDEST_MINOR} or later`);

// With no "@", a password cannot get from a URL into workflow history.
const url = z
  .string()
  .max(1000)
  .regex(
    /^https?:\/\/[-A-Za-z0-9.:]+(\/[-A-Za-z0-9._~:/%+=?&{}]*)?$/,
    "must be an http or https URL with no login in it; a login belongs in the hosts' /etc/apt/auth.conf.d",
  );

const virtualIP = z.strictObject({
  address: hostAddress.describe("A free IPv4 address in the masters' subnet."),
  interface: z
    .string()
    .regex(/^[A-Za-z0-9][-A-Za-z0-9_.]{0,14}$/, 'must be the name of a network interface, such as eth0')
    .optional()
    .describe("The default is each master's interface in that subnet."),
  routerId: z.int().min(1).max(255).optional().describe("The VRRP ID. The default is the address's last number."),
});

const packageRepository = z.strictObject({
  url: url.optional().describe('A flat apt repository. {minor} stands for the minor version, such as 1.34.'),
  keyUrl: url.optional().describe('Its signing key. The default is Release.key in the repository.'),
  useHostSources: z.boolean().optional().describe("Adds no repository: the hosts' own sources have the packages."),
});

const CONTAINERD_RULE = 'must be a full containerd version from 1.6.0 on, as text, such as 2.1.4';
const sourceWord = z.string().regex(/^[-A-Za-z0-9._/]{1,100}$/, 'must be one word of an apt source, such as bookworm');
const containerd = z.strictObject({
  version: z
    .string({ error: CONTAINERD_RULE })
    .max(16)
    .regex(/^v?(1\.[67]|[2-9]\.(0|[1-9][0-9]*))\.(0|[1-9][0-9]*)$/, CONTAINERD_RULE)
    .transform((text) => text.replace(/^v/, '')),
  package: z
    .enum(['containerd', 'containerd.io'])
    .optional()
    .describe('The default is the one that a host has, or else containerd.'),
  repository: z
    .strictObject({
      url,
      keyUrl: url,
      suite: sourceWord.optional().describe('With none, the repository is flat.'),
      components: z.array(sourceWord).min(1).max(10).optional(),
    })
    .refine(({ suite, components }) => !suite === !components, 'needs both suite and components, or neither')
    .optional()
    .describe("The default is the hosts' own sources."),
});

const overrides = z.record(z.string(), z.unknown()).optional();

const config = z.strictObject({
  InitConfiguration: overrides,
  JoinConfiguration: overrides,
  ClusterConfiguration: overrides,
  KubeletConfiguration: overrides,
  KubeProxyConfiguration: overrides,
});

const UNAVAILABLE_RULE = 'must be a number from 1, or a percentage such as "25%"';
const maxUnavailable = z
  .union(
    [z.int().min(1, UNAVAILABLE_RULE), z.string().regex(/^([1-9][0-9]?|100)%$/, UNAVAILABLE_RULE)],
    UNAVAILABLE_RULE,
  )
  .meta({ crdOnly: { 'x-kubernetes-int-or-string': true } });

const backup = z.strictObject({
  schedule: z.string().max(100).describe('A cron expression, in UTC.'),
  keep: z.int().min(1).max(1000).default(7).describe('How many backups stay in each place. The default is 7.'),
  ...offSite.shape,
});

export const kubeadmSpec = z.strictObject({
  version: version.describe('The Kubernetes version. Raising it upgrades the cluster.'),
  network: z.enum(['flannel', 'bridge', 'none']).default('flannel').describe('The default is flannel.'),
  skipPodTrafficCheck: z.boolean().optional().describe('Calls new nodes Ready with no proof that their pods can talk.'),
  serviceSubnet: subnet.default('10.96.0.0/12'),
  controlPlaneEndpoint: z.string().max(260).optional().describe('Your own load balancer, as host or host:port.'),
  virtualIP: virtualIP.optional().describe('An address for the API that keepalived keeps on a healthy master.'),
  manifests: z.array(objectName).max(100).default([]).describe('ConfigMaps of manifests to apply to the cluster.'),
  adopt: z
    .strictObject({
      identity: z
        .string()
        .regex(/^sha256:[0-9a-f]{64}$/, 'must be the hash of the CA, as `metalflow adopt` prints it')
        .describe("The hash of that cluster's CA."),
    })
    .optional()
    .describe('Consents to taking over a running cluster that kubeadm has built.'),
  charts: charts.optional().describe('Helm releases, by their names.'),
  kubeProxy: z.boolean().optional().describe('With false, the cluster has no kube-proxy.'),
  registries: registries.optional().describe('Mirrors and logins for every pull, by the host that images name.'),
  files: files.optional().describe('ConfigMaps and Secrets whose keys become {files}/NAME/KEY on each node.'),
  encryptSecrets: z.boolean().optional().describe('Encrypts Secrets in etcd. It cannot be turned off.'),
  imageRepository: z
    .string()
    .max(255)
    .regex(/^[a-z0-9][-a-z0-9.]*(:[0-9]+)?(\/[a-z0-9][-a-z0-9._]*)*$/, 'must be like registry.example.com/k8s')
    .optional()
    .describe("A mirror of the control plane's images."),
  packageRepository: packageRepository.optional().describe("The default is the Kubernetes project's."),
  containerd: containerd.optional().describe('Pins containerd. Raising its version upgrades it node by node.'),
  proxy: z
    .strictObject({ secretName: objectName })
    .optional()
    .describe('A Secret with the keys HTTP_PROXY, HTTPS_PROXY and NO_PROXY.'),
  config: config.default({}).describe("Merged over kubeadm's configuration, by kind."),
  maxUnavailable: maxUnavailable.default(1).describe('How many workers are changed at once. The default is 1.'),
  drainTimeout: duration.prefault('10m').describe('How long a drain may be blocked. The default is 10m.'),
  nodeTimeout: duration
    .prefault('5m')
    .describe('How long a node may take to come back after a change. The default is 5m.'),
  backup: backup.optional().describe('Takes etcd snapshots on a schedule.'),
});

export const foundation = z.object({
  podSubnet: z.string(),
  serviceSubnet: z.string(),
  network: z.string(),
  controlPlaneEndpoint: z.string().optional(),
  virtualIP: z.string().optional(),
  dnsDomain: z.string().optional(),
});

const member = z.object({
  name: z.string(),
  record: z.string(),
  controlPlane: z.boolean(),
  version: z.string(),
  unreachable: z.boolean().optional(),
  cordoned: z.boolean().optional(),
  patchLevel: z.string().optional(),
  kernel: z.string().optional(),
  containerd: z.string().optional(),
  rebootRequired: z.boolean().optional(),
});

export const kubeadmStatus = z.object({
  identity: z.string().optional().describe("The hash of the cluster's CA."),
  version: z.string().optional().describe('The oldest version on any node.'),
  server: z.string().optional().describe("The API server's URL."),
  foundation: foundation.optional().describe('The settings that cannot change.'),
  members: z.array(member).optional().describe('The nodes that have joined.'),
  unreachable: z
    .array(z.object({ name: z.string(), record: z.string(), since: z.string() }))
    .optional()
    .describe('The nodes whose hosts give no answer, joined or not.'),
  rebooting: z
    .array(z.object({ name: z.string(), record: z.string(), since: z.string() }))
    .optional()
    .describe('The nodes that have been asked to reboot, and are not back yet.'),
  stepNodes: z.array(z.string()).optional().describe('The nodes that the present step works on.'),
  untouched: z.boolean().optional().describe('No host has been written to yet.'),
  certificatesExpireAt: z.string().optional().describe("The earliest end of any master's certificates."),
  encryptionKey: z.string().optional().describe('The name of the key that every Secret is written with.'),
  warnings: z.array(z.string()).optional().describe('What holds nothing up, but needs a person.'),
  digest: z.string().optional().describe('A hash of what the cluster was last seen to match.'),
  inputs: z.string().optional().describe('A hash of the ConfigMaps and Secrets that went into it.'),
  values: valuesStatus.optional().describe('The settings that restart something, by their hashes.'),
  change: changeStatus.optional().describe('The latest difference between those and the spec.'),
  lastBackup: z.object({ at: z.string(), name: z.string() }).optional(),
  backupError: z.string().optional().describe('Why the latest scheduled backup failed.'),
  lastRestore: z.object({ at: z.string(), request: z.string() }).optional(),
  expiredRestore: z.string().optional().describe('A restore that did not begin within an hour, and never will.'),
});

export type KubeadmSpec = z.output<typeof kubeadmSpec>;
export type KubeadmStatus = z.output<typeof kubeadmStatus>;
export type FixedSettings = z.output<typeof foundation>;
export type Member = z.output<typeof member>;
