import { admitMachine, failMachine, reportMachineState } from './admit.js';
import type { MachineContext } from './context.js';
import { launchInstance, prepareLaunch } from './launch.js';
import { findInstance, restoreInstanceTags } from './look.js';
import { awaitMachineRelease, deleteMachineNode, drainMachine, linkMachineNode } from './node.js';
import { wakeChangedMachines } from './recheck.js';
import { releaseMachine, terminateInstances } from './terminate.js';

const steps = {
  admitMachine,
  reportMachineState,
  findInstance,
  prepareLaunch,
  launchInstance,
  linkMachineNode,
  restoreInstanceTags,
  failMachine,
  awaitMachineRelease,
  drainMachine,
  terminateInstances,
  deleteMachineNode,
  releaseMachine,
  wakeChangedMachines,
};

type WithoutContext<Activity> = Activity extends (context: MachineContext, ...args: infer Args) => infer Result
  ? (...args: Args) => Result
  : never;
export type MachineActivities = { [Name in keyof typeof steps]: WithoutContext<(typeof steps)[Name]> };

export function createMachineActivities(context: MachineContext): MachineActivities {
  const bind = (step: (context: MachineContext, ...args: never[]) => unknown): unknown => step.bind(undefined, context);
  return Object.fromEntries(Object.entries(steps).map(([name, step]) => [name, bind(step)])) as MachineActivities;
}
