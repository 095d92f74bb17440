import { RETRY_ANNOTATION } from '../resource/api-group.js';
import { ready, reconciling, stateFor, timestamp, withState, type State } from '../resource/status.js';
import { count, listSome } from '../resource/text.js';
import { invalidSpec } from '../resource/validation.js';
import type { WaveSites } from './evidence.js';
import { HOLD_REASONS, missingRollout, type Hold } from './hold.js';
import { planRollout, type RolloutInput, type RolloutPlan } from './plan-rollout.js';
import { APPROVE_ANNOTATION, checkRollout, STAGES } from './rollout.js';
import type { Permit, Rollout, RolloutStatus, Stage, WaveStatus } from './rollout.js';
import type { Site } from './site.js';
import { describeValues } from './values.js';

export type Fleet = Pick<RolloutInput, 'sites' | 'looks' | 'isolateNamespaces' | 'now'>;

/** A plan, or the hold on every cluster of a Rollout that is missing or not valid. */
export function planFor(name: string, rollout: Rollout | undefined, fleet: Fleet): RolloutPlan | Hold {
  if (!rollout) return missingRollout(name);
  const checked = checkRollout(rollout);
  if (!checked.ok) return missingRollout(name, 'is not valid. Correct it');
  const { annotations = {} } = rollout.metadata;
  const asked = Object.entries({ approve: annotations[APPROVE_ANNOTATION], retry: annotations[RETRY_ANNOTATION] });
  const requests = Object.fromEntries(asked.filter(([, value]) => value));
  return planRollout({ ...fleet, name, spec: checked.value, status: rollout.status ?? {}, requests });
}

export function holdIn(plan: RolloutPlan | Hold, { key, change, isExpedited }: Site): Hold | undefined {
  if (!change || change.state === 'Running' || isExpedited) return undefined;
  return 'holds' in plan ? plan.holds.get(key) : plan;
}

/** Whether the stored status lets this cluster start, or go on after a pause. */
export function isPermitted(rollout: Rollout | undefined, { key, change }: Site): boolean {
  const permit = rollout?.status?.permits?.find((each) => each.cluster === key && each.change === change?.id);
  return permit?.state === 'Running';
}

export function statusAfter(rollout: Rollout, plan: RolloutPlan | Hold, now: number): RolloutStatus {
  const { status = {}, metadata } = rollout;
  const finish = (next: RolloutStatus, state: State): RolloutStatus =>
    withState(next, state, metadata.generation ?? 0, new Date(now));
  if (!('holds' in plan)) {
    const checked = checkRollout(rollout);
    return finish(status, stateFor(invalidSpec(checked.ok ? [] : checked.issues).toObstacle()));
  }
  const permits = new Map<string, Permit[]>();
  for (const permit of plan.status.permits)
    permits.set(permit.cluster, [...(permits.get(permit.cluster) ?? []), permit]);
  const waves = plan.waves.map((wave) => waveStatusOf(wave, plan, permits));
  return finish({ ...status, ...plan.status, waves }, stateOfRollout(metadata.name, plan, waves));
}

function stageOf({ change, health }: Site, permits: Permit[] = []): Stage {
  const has = (state: Permit['state']): boolean => permits.some((permit) => permit.state === state);
  if (has('Failed')) return 'failed';
  if (has('Running')) return 'running';
  if (change) return health.status === 'Unknown' ? 'offline' : 'waiting';
  return has('Soaking') ? 'soaking' : 'done';
}

function waveStatusOf(wave: WaveSites, plan: RolloutPlan, permits: Map<string, Permit[]>): WaveStatus {
  const counts = Object.fromEntries(STAGES.map((stage) => [stage, 0])) as Record<Stage, number>;
  for (const site of wave.sites) counts[stageOf(site, permits.get(site.key))]++;
  const held = wave.sites.filter(({ key }) => plan.holds.has(key));
  const holds = held.flatMap(({ key }) => plan.holds.get(key) ?? []);
  const waits = HOLD_REASONS.flatMap((reason) => {
    const those = holds.filter((hold) => hold.reason === reason);
    const [soonest] = those.toSorted((a, b) => (a.until ?? 0) - (b.until ?? 0));
    if (!soonest) return [];
    const why = reason === 'WaitingForWindow' ? `for a window, the first at ${iso(soonest.until)}` : soonest.why;
    return `${those.length} ${those.length === 1 ? 'waits' : 'wait'} ${why.replace(/^for its turn.*/, 'for a slot')}.`;
  });
  const soakEnds = wave.sites
    .flatMap(({ key }) => permits.get(key) ?? [])
    .filter(({ state }) => state === 'Soaking')
    .map(({ lookedAt, since, healthyMs = 0 }) => Date.parse(lookedAt ?? since) + wave.soak - healthyMs);
  if (soakEnds.length) waits.unshift(`The soak lasts until ${iso(Math.max(...soakEnds))}.`);
  return {
    name: wave.name,
    ...counts,
    waitsFor: waits.join(' ') || undefined,
    approval: plan.approvals.get(wave.name)?.request,
    oldestHold: held.flatMap(({ change }) => change?.since ?? []).sort()[0],
  };
}

const iso = (at = 0): string => timestamp(new Date(at));

function stateOfRollout(name: string, plan: RolloutPlan, waves: WaveStatus[]): State {
  const { status } = plan;
  const halted = new Set([...plan.halted, ...plan.haltedReverts]);
  if (halted.size) {
    const failures = status.permits.filter(({ state }) => state === 'Failed');
    const causes = failures.map(({ cluster, cause }) => `${cluster}: ${cause}`);
    const remedy = `Revert the change, or run \`metalflow retry rollout/${name}\` to forgive these failures.`;
    const message = `Halted in every wave: ${describeValues([...halted])}. ${remedy}\n${listSome(causes, 20, '\n')}`;
    return { phase: 'Stalled', reason: 'Halted', message };
  }
  const total = (stage: Stage): number => waves.reduce((sum, wave) => sum + wave[stage], 0);
  const clusters = count(
    STAGES.reduce((sum, stage) => sum + total(stage), 0),
    'cluster',
  );
  if (total('soaking') + total('running') + total('waiting') + total('offline') === 0)
    return ready('NothingOnItsWay', `No change is on its way to its ${clusters}.`);
  const values = [
    ...plan.waves.flatMap(({ sites }) => sites.flatMap(({ wants }) => wants)),
    ...status.permits.flatMap((permit) => (permit.state === 'Soaking' ? permit.values : [])),
  ];
  const message = `On its way: ${describeValues([...new Set(values)])}. Done: ${total('done')} of ${clusters}.`;
  return reconciling(plan.approvals.size ? 'WaitingForApproval' : 'RollingOut', message);
}
