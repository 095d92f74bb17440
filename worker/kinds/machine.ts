import type { Watch } from '../../adapters/kubernetes/watch.js';
import { createMachineActivities } from '../../activities/machine/activities.js';
import { ensureRecheckSchedule, removeRecheckSchedule } from '../../activities/machine/schedule.js';
import {
  isEcsMachine,
  ownStatusOf,
  MACHINE_FINALIZER,
  MACHINES,
  machineStateOf,
  ownerOf,
  secretsOf,
  type Machine,
} from '../../domain/machine/machine.js';
import { hostRecordNameOf, machinesNamedBy, provisioningOf } from '../../domain/provisioning/machines.js';
import { linkKeys, nodeFor, nodePatch } from '../../domain/machine/node-link.js';
import { parseTimings } from '../../domain/machine/timings.js';
import { NODES, type KubeNode } from '../../domain/resource/builtin.js';
import { keyOf, refOf } from '../../domain/resource/object.js';
import type { State } from '../../domain/resource/status.js';
import type { WorkerKind } from './context.js';
import type { Controller } from '../controller/controller.js';
import type { ManagedKind } from '../controller/managed-kind.js';
import { watchHostRecords, watchProvisionings, watchSecrets } from './shared-watches.js';

type NodeLookUp = (linkKey: string) => KubeNode[];

export const registerMachine: WorkerKind = ({ api, status, controller, workflows, options }) => {
  const timings = parseTimings(process.env.METALFLOW_MACHINE_TIMINGS);
  const machines = controller.watch('machines', MACHINES, {
    optional: true,
    trim: (machine) => (isEcsMachine(machine) ? machine : undefined),
  });
  const records = watchHostRecords(controller);
  const provisioningsIn = watchProvisionings(controller).index(({ metadata }) => [metadata.namespace ?? '']);
  let nodeLookUp: Promise<NodeLookUp> | undefined;
  // The watch on Nodes starts with the first Machine, since nothing else here needs it.
  const nodes = (): Promise<NodeLookUp> => (nodeLookUp ??= watchNodes(controller, machines, kind));

  async function isConverged(machine: Machine): Promise<boolean> {
    const { metadata, status } = machine;
    if (!metadata.finalizers?.includes(MACHINE_FINALIZER)) return false;
    const record = records.get({ name: hostRecordNameOf(machine) });
    const provisioning = provisioningOf(machine, record, provisioningsIn(metadata.namespace ?? ''));
    if (provisioning) return provisioning === ownStatusOf(machine).provisioning && !status?.nodeRef;
    const node = nodeFor(machine, await nodes());
    return !node || (status?.nodeRef?.uid === node.metadata.uid && !nodePatch(machine, node));
  }

  const kind: ManagedKind<Machine> = controller.manage(machines, {
    finalizer: MACHINE_FINALIZER,
    phaseOf,
    isConverged,
    clusterOf: (machine) => ownerOf(machine).clusterId,
  });
  wakeOnDependencies(controller, kind);
  controller.onResync(async () => {
    if (kind.list().length > 0) await ensureRecheckSchedule(workflows, timings.recheckMs);
  });

  return createMachineActivities({
    api,
    status,
    timings,
    ecs: {
      endpoint: options.ecsEndpoint,
      endpoints: { vpc: options.vpcEndpoint, resourcemanager: options.resourceManagerEndpoint },
    },
    cachedMachines: () => kind.list(),
    cachedNodes: async (observed) => (await Promise.all([nodes(), controller.caughtUp(observed)]))[0],
    wake: (machine, cause) => workflows.wake(refOf(MACHINES, machine), { cause }, ownerOf(machine).clusterId),
  });
};

/** With `--no-machines`, the Schedule would go on starting workflows whose steps no worker has. */
export const retireMachine: WorkerKind = ({ controller, workflows }) => {
  controller.whileLeading(() => removeRecheckSchedule(workflows));
  return {};
};

function phaseOf(machine: Machine): State['phase'] | undefined {
  const { deletionTimestamp, finalizers } = machine.metadata;
  // A deleted Machine that lacks our finalizer needs no workflow. It only waits for someone else's.
  if (deletionTimestamp && !finalizers?.includes(MACHINE_FINALIZER)) return 'Stalled';
  return machineStateOf(machine)?.phase;
}

async function watchNodes(
  controller: Controller,
  machines: Watch<Machine>,
  kind: ManagedKind<Machine>,
): Promise<NodeLookUp> {
  const nodes = controller.watch('machine-nodes', NODES, {
    trim: ({ metadata, spec, status }) => ({ metadata, spec, status: { addresses: status?.addresses } }),
  });
  const machinesWith = machines.index(linkKeys);
  nodes.onChange(({ object }) => {
    for (const machine of linkKeys(object).flatMap(machinesWith)) {
      if (kind.phaseOf(machine) === 'Ready') kind.review(machine.metadata, `Node ${object.metadata.name} changed`);
    }
  });
  const nodesWith = nodes.index(linkKeys);
  await nodes.synced;
  return nodesWith;
}

function wakeOnDependencies(controller: Controller, kind: ManagedKind<Machine>): void {
  // This also catches a Node that joined while the Machine's workflow was finishing.
  kind.resources.onChange(({ current }) => {
    if (current && kind.phaseOf(current) === 'Ready') kind.review(current.metadata, 'Its Node or its cluster changed');
  });

  const usersOf = kind.resources.index((machine) => secretsOf(machine).map(keyOf));
  watchSecrets(controller).onChange(({ object: { metadata } }) => {
    for (const machine of usersOf(keyOf(metadata))) kind.review(machine.metadata, `Secret ${metadata.name} changed`);
  });
  watchHostRecords(controller).onChange(({ object: { spec } }) => {
    if (spec.host?.kind === 'Machine') kind.review(spec.host, 'Its HostRecord changed');
  });
  watchProvisionings(controller).onChange(({ object, current, previous }) => {
    if (current?.metadata.generation === previous?.metadata.generation) return;
    for (const name of [current, previous].flatMap((version) => (version ? machinesNamedBy(version) : []))) {
      kind.review({ namespace: object.metadata.namespace, name }, `Provisioning ${object.metadata.name} changed`);
    }
  });
}
