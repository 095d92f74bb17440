import { MACHINES, type Machine } from '../../domain/machine/machine.js';
import { eventsFor } from '../../domain/machine/events.js';
import { all, deriveStatus, type MachineEdit } from '../../domain/machine/status.js';
import { digestOf } from '../../domain/resource/names.js';
import type { ResourceRevision } from '../../domain/resource/object.js';
import { superseded } from '../../domain/resource/problem.js';
import { redoOnConflict } from '../../adapters/kubernetes/api-error.js';
import { recordEvent } from '../status/events.js';
import type { MachineContext } from './context.js';

/** Unlike other kinds, a Machine may change generation under a step, since its provider ID is in its spec. */
export async function readMachine({ api }: MachineContext, target: ResourceRevision): Promise<Machine> {
  const machine = await api.get(MACHINES, target);
  if (machine?.metadata.uid !== target.uid) throw superseded();
  return machine;
}

/** Stores the status that `change` gives, and records the Events that it is worth. */
export async function editStatus(
  context: MachineContext,
  target: ResourceRevision,
  change: MachineEdit,
): Promise<Machine> {
  let before: Machine | undefined;
  const after = await context.status.update(MACHINES, target, (_status, machine) => {
    before = machine;
    return all(change, deriveStatus(machine))(machine, new Date()).status ?? {};
  });
  if (!before || !after) throw superseded();
  for (const event of eventsFor(before, after)) await recordEvent(context.api, MACHINES, target, event);
  return after;
}

/** For a change that reaches beyond the status, which takes a write of its own. */
export async function editMachine(
  context: MachineContext,
  target: ResourceRevision,
  change: MachineEdit,
): Promise<Machine> {
  await redoOnConflict(async () => {
    const machine = await readMachine(context, target);
    const { metadata, spec } = change(machine, new Date());
    if (digestOf([metadata, spec]) === digestOf([machine.metadata, machine.spec])) return;
    await context.api.replace(MACHINES, { ...machine, metadata, spec });
  });
  return editStatus(context, target, change);
}
