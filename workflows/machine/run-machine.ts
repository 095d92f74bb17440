import { sleep } from '@temporalio/workflow';
import type { MachineActivities } from '../../activities/machine/activities.js';
import type { MachineSurvey } from '../../activities/machine/admit.js';
import type { NodeLink } from '../../activities/machine/node.js';
import type { MachineTimings } from '../../domain/machine/timings.js';
import type { ResourceRef } from '../../domain/resource/object.js';
import { Problem, superseded, waiting } from '../../domain/resource/problem.js';
import { ready, type State } from '../../domain/resource/status.js';
import type { Pass, Reporter } from '../convergence/pass.js';
import { API_STEP, quickStepsOf, stepsOf } from '../convergence/steps.js';
import { untilSettled } from '../convergence/until-settled.js';

const LOOKS_TO_CONFIRM_ABSENCE = 3;

const quick = quickStepsOf<MachineActivities>();
const cluster = stepsOf<MachineActivities>();
// One attempt: after any failure the runbook starts over, so that no create is repeated without a look first.
const ecs = stepsOf<MachineActivities>({ ...API_STEP, retry: { maximumAttempts: 1 } });

const report: Reporter = (machine, state) =>
  quick.reportMachineState(`Status: ${state.phase}, ${state.reason}`, machine, state);

export function runMachine(ref: ResourceRef): Promise<State | undefined> {
  const runbook = async (pass: Pass): Promise<void> => {
    const survey = await quick.admitMachine('Read and check the Machine', ref);
    if (!survey) return;
    pass.workOn(survey.machine);
    if (survey.obstacle) throw new Problem(survey.obstacle);
    await (survey.isDeleting ? tearDown(pass, survey) : bringUp(pass, survey));
  };
  return untilSettled(ref, runbook, report);
}

async function bringUp(pass: Pass, { machine, timings }: MachineSurvey): Promise<void> {
  const instance = await lookUntilSure(timings, () => ecs.findInstance('Look for the instance', machine));
  if (instance.outcome === 'NotCreated') {
    await ecs.prepareLaunch('Find the image, groups and vSwitch', machine);
    const instanceId = await ecs.launchInstance('Create the instance', machine);
    throw waiting('InstanceStarting', `Instance ${instanceId} was created.`, timings.pollMs);
  }
  if (instance.outcome !== 'Present') {
    const failure = await cluster.failMachine('Mark the Machine as failed', machine);
    throw failure ? new Problem(failure) : superseded();
  }

  const link = await cluster.linkMachineNode('Link the Node', machine, pass.observed);
  if (instance.needsTags) await ecs.restoreInstanceTags("Restore the instance's tags", machine);
  await pass.report(
    ready(
      link.node ? 'Running' : 'Provisioned',
      `Instance ${instance.instanceId} is ${instance.state}. ${describe(link)}`,
    ),
  );
}

async function tearDown(pass: Pass, { machine, isDrained, timings }: MachineSurvey): Promise<void> {
  if (!isDrained) {
    await cluster.awaitMachineRelease('Check that no Provisioning holds the Machine', machine);
    const instance = await ecs.findInstance('Look for the instance', machine);
    if (instance.outcome === 'Present') await cluster.linkMachineNode('Link the Node', machine, pass.observed);
    await cluster.drainMachine('Drain the Node', machine);
  }
  await lookUntilSure(timings, () => ecs.terminateInstances('Stop and delete the instance', machine));
  await cluster.deleteMachineNode('Delete the Node', machine);
  await cluster.releaseMachine('Remove the finalizer', machine);
}

/** ECS's lists lag, so one empty answer never proves that an instance is gone. */
async function lookUntilSure<T extends { outcome: string }>(
  timings: MachineTimings,
  look: () => Promise<T>,
): Promise<T> {
  for (let looks = 1; ; looks++) {
    const seen = await look();
    if (seen.outcome === 'NotListedYet') {
      throw waiting('InstanceNotListed', 'ECS does not list the instance that was asked for yet.', timings.pollMs);
    }
    if (seen.outcome !== 'Missing' || looks === LOOKS_TO_CONFIRM_ABSENCE) return seen;
    await sleep(timings.absenceMs, { summary: 'Look again, to be sure that the instance is gone' });
  }
}

function describe({ node, provisioning }: NodeLink): string {
  if (provisioning) return `It is a node of Provisioning ${provisioning}.`;
  return node ? `It is Node ${node}.` : 'No Node has joined from it.';
}
