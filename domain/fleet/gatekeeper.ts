import type { Evidence, ValuesByWave, WaveSites } from './evidence.js';
import { HOLD_REASONS, windowHold, type Hold } from './hold.js';
import type { RolloutSpec } from './rollout.js';
import { isFit, isRescue, type Site } from './site.js';
import { describeValue, pathOf } from './values.js';

export interface Gate {
  name: string;
  spec: RolloutSpec;
  waves: WaveSites[];
  evidence: Evidence;
  approved: ValuesByWave;
  halted: Set<string>;
  /** A revert goes despite any other halt. */
  haltedReverts: Set<string>;
  now: number;
}

/** Why a value may not go to a wave. */
export function valueHold(gate: Gate, wave: WaveSites, value: string): Hold | undefined {
  const { name, waves, evidence, approved, halted } = gate;
  const what = describeValue(value);
  if (halted.has(value)) {
    const why = `since ${what} has failed elsewhere. Revert it, or run \`metalflow retry rollout/${name}\``;
    return { reason: 'Halted', why };
  }
  const earlier = waves.slice(0, waves.indexOf(wave)).filter(({ sites, isExpected }) => sites.length || isExpected);
  const first = (standing: string): WaveSites | undefined =>
    earlier.find((each) => evidence.standingOf(each, value) === standing);
  const [pending, untried] = [first('pending'), first('untried')];
  if (pending) return { reason: 'WaitingForWave', why: `until ${what} has passed the wave ${pending.name}` };
  if (approved.has(wave, value)) return undefined;
  const approval = `\`metalflow approve ${name}\``;
  if (untried)
    return { reason: 'Untried', why: `for ${approval}, since no cluster of the wave ${untried.name} has ${what}` };
  return wave.approval ? { reason: 'WaitingForApproval', why: `for ${approval}` } : undefined;
}

export function failureHold({ name }: Gate, what = 'it has failed on this cluster'): Hold {
  return { reason: 'Halted', why: `since ${what}. \`metalflow retry rollout/${name}\` lets it go on` };
}

export function awaitsApproval(hold: Hold | undefined): boolean {
  return hold?.reason === 'Untried' || hold?.reason === 'WaitingForApproval';
}

/** Why a cluster may not start its change or go on with it, however many slots are free. */
export function siteHold(gate: Gate, wave: WaveSites, site: Site): Hold | undefined {
  const { name, spec, now } = gate;
  if (spec.suspend) return { reason: 'RolloutSuspended', why: `since the Rollout ${name} is suspended` };
  const failedRevert = isRescue(site) ? undefined : site.wants.find((value) => gate.haltedReverts.has(value));
  if (failedRevert) return failureHold(gate, `going back on ${pathOf(failedRevert)} has failed`);
  const holds = site.wantsAnew.flatMap((value) => valueHold(gate, wave, value) ?? []);
  const [gravest] = holds.toSorted((a, b) => HOLD_REASONS.indexOf(a.reason) - HOLD_REASONS.indexOf(b.reason));
  // One that has begun had its evidence then, and is better finished than left half-way.
  const ofValues = gravest?.reason === 'Halted' || site.change?.state === 'Waiting' ? gravest : undefined;
  return ofValues ?? freezeHold(spec, now) ?? healthHold(site) ?? windowHold(site, now);
}

function freezeHold({ freezes }: RolloutSpec, now: number): Hold | undefined {
  const freeze = freezes.find(({ from, until }) => Date.parse(from) <= now && now < Date.parse(until));
  return freeze && { reason: 'Frozen', why: `for a freeze to end at ${freeze.until}`, until: Date.parse(freeze.until) };
}

function healthHold(site: Site): Hold | undefined {
  const because = (why: string): Hold => ({ reason: 'NotHealthy', why });
  if (site.isSuspended) return because('since the cluster is suspended');
  if (site.health.status === 'Unknown') return because('for the site to answer');
  if (isRescue(site)) return undefined;
  if (!isFit(site)) return because('for the cluster to be healthy');
  return site.stall ? because('since the cluster is stalled') : undefined;
}

/** They start at one and double with each success, so that few clusters can fail together. */
export function slotsFor({ evidence }: Gate, wave: WaveSites, site: Site): number {
  const values = isRescue(site) ? [] : site.wants;
  return Math.min(wave.maxParallel, ...values.map((value) => 2 ** evidence.successesOf(wave, value)));
}
