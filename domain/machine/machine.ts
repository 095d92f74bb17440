import { namespaced } from '../resource/builtin.js';
import type { KubeObject, ObjectName } from '../resource/object.js';
import type { State } from '../resource/status.js';
import { z } from '../resource/zod.js';
import type { Owner } from './ownership.js';
import { parseProviderId, type InstanceRef } from './provider-id.js';
import { outlineProviderSpec } from './provider-spec.js';

export const MACHINE_GROUP = 'machine.openshift.io';
export const MACHINE_FINALIZER = `machine.${MACHINE_GROUP}`;
export const CLUSTER_LABEL = `${MACHINE_GROUP}/cluster-api-cluster`;
export const STATE_ANNOTATION = `${MACHINE_GROUP}/instance-state`;
export const SKIP_DRAIN_ANNOTATION = `${MACHINE_GROUP}/exclude-node-draining`;

const time = z.string().meta({ crd: { format: 'date-time' } });
const texts = z.record(z.string(), z.string());
const keyedBy = (key: string): { crd: object } => ({
  crd: { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': [key] },
});
const anyObject = { crdOnly: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
const hooks = z
  .array(z.object({ name: z.string().min(3).max(256), owner: z.string().min(3).max(512) }))
  .meta(keyedBy('name'))
  .optional();

export const machineSpec = z.object({
  providerSpec: z.object({ value: z.unknown().meta(anyObject).optional() }).optional(),
  providerID: z.string().optional().describe('alicloud://<region>.<instance>. Written once.'),
  lifecycleHooks: z
    .object({ preDrain: hooks, preTerminate: hooks })
    .optional()
    .describe('Each entry holds up deletion.'),
  metadata: z
    .object({ labels: texts.optional(), annotations: texts.optional() })
    .optional()
    .describe('Labels for the Node.'),
  taints: z
    .array(z.object({ key: z.string(), value: z.string().optional(), effect: z.string(), timeAdded: time.optional() }))
    .optional()
    .describe('Taints for the Node.'),
});

const condition = z.object({
  type: z.string(),
  status: z.string(),
  lastTransitionTime: time,
  reason: z.string().optional(),
  message: z.string().optional(),
  severity: z.string().optional(),
});

const launch = z.object({
  /** Frozen before the first send, since ECS recognises only an exact repeat. */
  request: texts,
  generation: z.number(),
  userDataSecret: z.string().optional(),
  /** When the latest request that may have made an instance was sent. */
  sentAt: z.string().optional(),
  /** ECS has turned down a request with the present token, and may count that as its use. */
  tokenRefused: z.boolean().optional(),
  /** How many tokens came before the present one. */
  spentTokens: z.number().optional(),
  shortages: z.number().optional(),
  retryAt: z.string().optional(),
});

/** Our part of `providerStatus`, the one place in a status where OpenShift's CRD keeps fields that it does not know. */
const ownStatus = z.object({
  machineUid: z.string(),
  credentialsSecret: z.string().optional(),
  /** The instance that this Machine created or adopted. */
  instance: z.object({ regionId: z.string(), instanceId: z.string() }).optional(),
  launch: launch.optional(),
  /** Set once no create request will be sent again. */
  refusal: z.object({ reason: z.string(), message: z.string() }).optional(),
  /** The Provisioning that has, or last had, this Machine as a node. */
  provisioning: z.string().optional(),
  stoppingSince: z.string().optional(),
  ignoredFields: z.array(z.string()).optional(),
  extraInstances: z.array(z.string()).optional(),
  unreadableAddresses: z.array(z.string()).optional(),
  /** What other kinds say in their kstatus conditions. `since` is when the reason last changed. */
  state: z
    .object({
      phase: z.enum(['Ready', 'Reconciling', 'Stalled']),
      reason: z.string(),
      message: z.string(),
      generation: z.number().optional(),
      since: z.string(),
    })
    .optional(),
});

const providerStatus = z.looseObject({
  instanceId: z.string().optional().catch(undefined),
  instanceState: z.string().optional().catch(undefined),
  conditions: z.array(condition).optional().catch(undefined),
  // If our part cannot be read, the provider ID, the tags and the client token still lead to the instance.
  metalflow: ownStatus.optional().catch(undefined),
});

export const machineStatus = z.object({
  phase: z.string().optional().describe('Provisioning, Provisioned, Running, Failed or Deleting.'),
  conditions: z.array(condition).meta(keyedBy('type')).optional(),
  addresses: z.array(z.object({ type: z.string(), address: z.string() })).optional(),
  nodeRef: z
    .object({ apiVersion: z.string(), kind: z.string(), name: z.string(), uid: z.string() })
    .partial()
    .optional(),
  errorReason: z.string().optional(),
  errorMessage: z.string().optional(),
  lastUpdated: time.optional(),
  providerStatus: z.unknown().meta(anyObject).optional(),
});

export type MachineCondition = z.infer<typeof condition>;
export type MachineStatus = z.infer<typeof machineStatus>;
export type ProviderStatus = z.infer<typeof providerStatus>;
export type OwnStatus = z.infer<typeof ownStatus>;
export type Launch = z.infer<typeof launch>;

export interface Machine extends KubeObject {
  spec?: z.infer<typeof machineSpec>;
  status?: MachineStatus;
}

export const MACHINES = namespaced<Machine>(`${MACHINE_GROUP}/v1beta1`, 'Machine', 'machines');

export function providerStatusOf(machine: Machine): ProviderStatus {
  return providerStatus.parse(machine.status?.providerStatus ?? {});
}

/** A status that was copied from another Machine, as by a restore from backup, proves nothing about this one. */
export function ownStatusOf(machine: Machine): OwnStatus {
  const machineUid = machine.metadata.uid ?? '';
  const stored = providerStatusOf(machine).metalflow;
  return stored?.machineUid === machineUid ? stored : { machineUid };
}

/** Once we have worked on a Machine it stays ours, whatever becomes of its provider spec. */
export function isEcsMachine(machine: Machine): boolean {
  const workedOn = providerStatus.safeParse(machine.status?.providerStatus).data?.metalflow !== undefined;
  return workedOn || outlineProviderSpec(machine.spec?.providerSpec?.value).isEcs;
}

/** The state of the Machine's present spec, or nothing if no worker has looked at that spec yet. */
export function machineStateOf(machine: Machine): State | undefined {
  const { state } = ownStatusOf(machine);
  return state?.generation === machine.metadata.generation ? state : undefined;
}

export function ownerOf({ metadata }: Machine): Owner {
  return { name: metadata.name, uid: metadata.uid ?? '', clusterId: metadata.labels?.[CLUSTER_LABEL] || undefined };
}

/** Where the instance is or will be. What was recorded outranks the spec, which can be edited. */
export function locationOf(machine: Machine): Partial<InstanceRef> & { credentialsSecret?: string } {
  const outline = outlineProviderSpec(machine.spec?.providerSpec?.value);
  const { instance, launch, credentialsSecret } = ownStatusOf(machine);
  const recorded = instance ?? parseProviderId(machine.spec?.providerID);
  return {
    regionId: recorded?.regionId ?? launch?.request.RegionId ?? outline.regionId,
    instanceId: recorded?.instanceId ?? (providerStatusOf(machine).instanceId || undefined),
    credentialsSecret: outline.credentialsSecret ?? credentialsSecret,
  };
}

export function secretsOf(machine: Machine): ObjectName[] {
  const { userDataSecret } = outlineProviderSpec(machine.spec?.providerSpec?.value);
  const names = [locationOf(machine).credentialsSecret, userDataSecret, ownStatusOf(machine).launch?.userDataSecret];
  return names.flatMap((name) => (name ? [{ namespace: machine.metadata.namespace, name }] : []));
}

/** The address for SSH and the kubelet. IPv6 addresses are listed first, but every instance has an IPv4 one. */
export function internalAddressOf(machine: Machine): string | undefined {
  const internal = (machine.status?.addresses ?? []).filter(({ type }) => type === 'InternalIP');
  return (internal.find(({ address }) => !address.includes(':')) ?? internal[0])?.address;
}
