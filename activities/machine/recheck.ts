import type { Instance } from '../../domain/machine/instance.js';
import { ownStatusOf, locationOf, machineStateOf, ownerOf, type Machine } from '../../domain/machine/machine.js';
import { tagsToRestore } from '../../domain/machine/ownership.js';
import { publishInstance } from '../../domain/machine/status.js';
import { digestOf } from '../../domain/resource/names.js';
import { asProblem, connect, isLockedOut } from './cloud.js';
import type { MachineContext } from './context.js';

export interface Recheck {
  checked: number;
  woken: number;
}

/** Compares every converged Machine with ECS, a hundred to a call, and wakes those that differ. */
export async function wakeChangedMachines(context: MachineContext): Promise<Recheck> {
  const converged = context.cachedMachines().filter((machine) => machineStateOf(machine)?.phase === 'Ready');
  const groups = new Map<string, [Machine, ...Machine[]]>();
  for (const machine of converged) {
    const { regionId, credentialsSecret } = locationOf(machine);
    const key = [machine.metadata.namespace, credentialsSecret, regionId].join('/');
    if (!groups.get(key)?.push(machine)) groups.set(key, [machine]);
  }

  let woken = 0;
  const failures: unknown[] = [];
  for (const group of groups.values()) {
    const changed = await findChanged(context, group).catch((error: unknown) => {
      // Each Machine should say that it cannot be checked. When ECS is merely busy, more calls would not help.
      if (isLockedOut(error)) return group;
      failures.push(asProblem(context, group[0], error));
      return [];
    });
    for (const machine of changed) await context.wake(machine, 'Its instance has changed in ECS');
    woken += changed.length;
  }
  if (failures.length > 0) throw failures[0];
  return { checked: converged.length, woken };
}

async function findChanged(context: MachineContext, machines: [Machine, ...Machine[]]): Promise<Machine[]> {
  const { instances } = await connect(context, machines[0]);
  const idOf = (machine: Machine): string => ownStatusOf(machine).instance?.instanceId ?? '';
  const listed = new Map(
    (await instances.byIds(machines.map(idOf))).map((instance) => [instance.instanceId, instance]),
  );
  return machines.filter((machine) => differs(machine, listed.get(idOf(machine))));
}

function differs(machine: Machine, instance: Instance | undefined): boolean {
  if (!instance || Object.keys(tagsToRestore(ownerOf(machine), instance)).length > 0) return true;
  return digestOf(publishInstance(instance)(machine, new Date())) !== digestOf(machine);
}
