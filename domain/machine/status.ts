import { statusMessage, timestamp, type State } from '../resource/status.js';
import { digestOf } from '../resource/names.js';
import { machineAddresses } from './addresses.js';
import type { Instance } from './instance.js';
import {
  ownStatusOf,
  locationOf,
  MACHINE_GROUP,
  providerStatusOf,
  STATE_ANNOTATION,
  type OwnStatus,
  type Machine,
  type MachineCondition,
  type MachineStatus,
  type ProviderStatus,
} from './machine.js';
import { formatProviderId, type InstanceRef } from './provider-id.js';

/** One edit of a Machine. Edits are pure, so that they can be made again after a write conflict. */
export type MachineEdit = (machine: Machine, now: Date) => Machine;

type ConditionType = 'InstanceExists' | 'Drainable' | 'Terminable' | 'Drained';
type ConditionStatus = 'True' | 'False' | 'Unknown';

export function all(...changes: (MachineEdit | false | undefined)[]): MachineEdit {
  return (machine, now) =>
    changes.reduce((result: Machine, change) => (change ? change(result, now) : result), machine);
}

export function setStatus(fields: MachineStatus): MachineEdit {
  return (machine) => ({ ...machine, status: { ...machine.status, ...fields } });
}

function setProviderStatus(fields: ProviderStatus): MachineEdit {
  return (machine, now) => setStatus({ providerStatus: { ...providerStatusOf(machine), ...fields } })(machine, now);
}

export function setOwnStatus(fields: Partial<OwnStatus>): MachineEdit {
  return (machine, now) => setProviderStatus({ metalflow: { ...ownStatusOf(machine), ...fields } })(machine, now);
}

function setMetadata(labels: Record<string, string>, annotations: Record<string, string>): MachineEdit {
  return ({ metadata, ...machine }) => ({
    ...machine,
    metadata: {
      ...metadata,
      labels: { ...metadata.labels, ...labels },
      annotations: { ...metadata.annotations, ...annotations },
    },
  });
}

function replaceCondition(
  list: MachineCondition[] = [],
  next: Omit<MachineCondition, 'lastTransitionTime'>,
  now: Date,
): MachineCondition[] {
  const previous = list.find(({ type }) => type === next.type);
  const lastTransitionTime = previous?.status === next.status ? previous.lastTransitionTime : timestamp(now);
  const condition = { ...next, message: next.message && statusMessage(next.message), lastTransitionTime };
  return previous ? list.map((item) => (item === previous ? condition : item)) : [...list, condition];
}

export function conditionOf(machine: Machine, type: ConditionType): MachineCondition | undefined {
  return machine.status?.conditions?.find((condition) => condition.type === type);
}

export function setCondition(
  type: ConditionType,
  status: ConditionStatus,
  reason?: string,
  message?: string,
): MachineEdit {
  const next = { type, status, reason, message, severity: status === 'False' ? 'Warning' : undefined };
  return (machine, now) =>
    setStatus({ conditions: replaceCondition(machine.status?.conditions, next, now) })(machine, now);
}

export const notCreated = setCondition(
  'InstanceExists',
  'False',
  'InstanceNotCreated',
  'Instance has not been created',
);

/** The provider's own condition. Without a failure it says that the create succeeded. */
export function setCreation(failure?: string): MachineEdit {
  const next = failure
    ? { type: 'MachineCreation', status: 'False', reason: 'MachineCreationFailed', message: failure }
    : {
        type: 'MachineCreation',
        status: 'True',
        reason: 'MachineCreationSucceeded',
        message: 'Machine successfully created',
      };
  return (machine, now) =>
    setProviderStatus({ conditions: replaceCondition(providerStatusOf(machine).conditions, next, now) })(machine, now);
}

function mayRecord(machine: Machine, instanceId: string): boolean {
  return (locationOf(machine).instanceId ?? instanceId) === instanceId;
}

/** Records which instance the Machine has. The first one recorded stays for good. */
export function recordInstance({ regionId, instanceId }: InstanceRef): MachineEdit {
  return (machine, now) => {
    if (!mayRecord(machine, instanceId)) return machine;
    const instance = { regionId, instanceId };
    const spec = { ...machine.spec, providerID: machine.spec?.providerID || formatProviderId(instance) };
    return all(setOwnStatus({ instance }), setProviderStatus({ instanceId }), setCreation())({ ...machine, spec }, now);
  };
}

export function publishInstance(instance: Instance): MachineEdit {
  return (machine, now) => {
    if (!mayRecord(machine, instance.instanceId)) return machine;
    const { addresses, unreadable } = machineAddresses(instance, machine.metadata.name);
    const { regionId, zoneId, instanceType, state } = instance;
    const labels = Object.entries({ region: regionId, zone: zoneId, 'instance-type': instanceType })
      .filter(([, value]) => value)
      .map(([name, value]) => [`${MACHINE_GROUP}/${name}`, value] as const);
    // A Provisioning starts on a Machine as soon as it has an address, so the first one waits for the boot.
    const withholdAddresses = isBooting(state) && !machine.status?.addresses?.length;
    return all(
      recordInstance(instance),
      setMetadata(Object.fromEntries(labels), { [STATE_ANNOTATION]: state }),
      setProviderStatus({ instanceState: state }),
      !withholdAddresses && setStatus({ addresses }),
      setOwnStatus({ unreadableAddresses: unlessEmpty(unreadable) }),
      setCondition('InstanceExists', 'True'),
    )(machine, now);
  };
}

export function unlessEmpty<T>(items: T[]): T[] | undefined {
  return items.length > 0 ? items : undefined;
}

function isBooting(state: string): boolean {
  return state === 'Pending' || state === 'Starting';
}

/** The end of a Machine: only its deletion proceeds. It keeps the instance's ID. */
export function fail(errorReason: string | undefined, message: string): MachineEdit {
  return (machine, now) =>
    all(
      setStatus({ phase: 'Failed', errorReason, errorMessage: statusMessage(message), addresses: undefined }),
      setMetadata({}, { [STATE_ANNOTATION]: 'Unknown' }),
      providerStatusOf(machine).instanceState !== undefined && setProviderStatus({ instanceState: 'Unknown' }),
      setCreation(message),
    )(machine, now);
}

export function setState(state: State, generation: number | undefined): MachineEdit {
  return (machine, now) => {
    const previous = ownStatusOf(machine).state;
    const since = previous?.reason === state.reason ? previous.since : now.toISOString();
    return setOwnStatus({ state: { ...state, message: statusMessage(state.message), generation, since } })(
      machine,
      now,
    );
  };
}

export function hooksOf(machine: Machine, stage: 'preDrain' | 'preTerminate'): string | undefined {
  const hooks = machine.spec?.lifecycleHooks?.[stage] ?? [];
  return hooks.length
    ? `Waiting for the ${stage} hooks ${hooks.map(({ name, owner }) => `${name} (${owner})`).join(', ')} to be removed.`
    : undefined;
}

function phaseOf(machine: Machine): string {
  if (machine.metadata.deletionTimestamp) return 'Deleting';
  if (machine.status?.phase === 'Failed') return 'Failed';
  if (!providerStatusOf(machine).instanceState) return 'Provisioning';
  return machine.status?.nodeRef ? 'Running' : 'Provisioned';
}

/** Brings up to date what follows from the rest of a Machine. Every write ends with it. */
export function deriveStatus(before: Machine): MachineEdit {
  const hookCondition = (machine: Machine, type: ConditionType, stage: 'preDrain' | 'preTerminate'): MachineEdit => {
    const hooks = hooksOf(machine, stage);
    return hooks ? setCondition(type, 'False', 'HookPresent', hooks) : setCondition(type, 'True');
  };
  const headline = ({ status }: Machine): string =>
    digestOf([status?.phase, status?.conditions, status?.errorReason, status?.errorMessage]);
  return (machine, now) => {
    const phase = phaseOf(machine);
    const derived = all(
      setStatus({ phase, ...(phase !== 'Failed' && { errorReason: undefined, errorMessage: undefined }) }),
      hookCondition(machine, 'Drainable', 'preDrain'),
      hookCondition(machine, 'Terminable', 'preTerminate'),
    )(machine, now);
    return headline(derived) === headline(before) ? derived : setStatus({ lastUpdated: timestamp(now) })(derived, now);
  };
}
