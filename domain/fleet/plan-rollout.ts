import { Evidence, runs, ValuesByWave, type WaveSites } from './evidence.js';
import { awaitsApproval, failureHold, siteHold, slotsFor, valueHold, type Gate } from './gatekeeper.js';
import type { Health } from './health.js';
import { missingRollout, type Hold } from './hold.js';
import { followPermit, isAtWorkOn, moveTo, nextLookAt, nextTurnOf } from './permits.js';
import type { Permit, RolloutSpec, RolloutStatus } from './rollout.js';
import { isRescue, type Site } from './site.js';
import { hashOf } from './values.js';

/** Of the 1.5 MB that etcd takes for an object. */
const ROOM_FOR_PERMITS = 600_000;

export interface RolloutInput {
  name: string;
  spec: RolloutSpec;
  status: RolloutStatus;
  requests: Partial<Record<'approve' | 'retry', string>>;
  /** The kubeadm clusters that name this Rollout or none. */
  sites: Site[];
  /** By cluster, what has just been seen. */
  looks?: Map<string, Health>;
  isolateNamespaces?: boolean;
  now: number;
}

export interface Approval {
  /** The annotation's value. */
  request: string;
  values: string[];
}

export interface RolloutPlan {
  status: Pick<RolloutStatus, 'since' | 'passed' | 'approved' | 'requests'> & { permits: Permit[] };
  waves: WaveSites[];
  /** By cluster. An open change with no hold is at work, or about to be. */
  holds: Map<string, Hold>;
  halted: Set<string>;
  haltedReverts: Set<string>;
  /** By wave. */
  approvals: Map<string, Approval>;
  /** The clusters at which a look is due, in a soak or before a permit. */
  toLook: string[];
  /** When to plan again, if nothing changes before. */
  nextAt: number;
}

/** By cluster, its site and its wave. */
type Places = Map<string, { site: Site; wave: WaveSites }>;

/** At most one permit for each change of each cluster. */
class Permits {
  private readonly byCluster = new Map<string, Permit[]>();

  of({ key }: Site): Permit[] {
    return this.byCluster.get(key) ?? [];
  }

  all(): Permit[] {
    return [...this.byCluster.values()].flat();
  }

  put(permit: Permit): void {
    const others = this.byCluster.get(permit.cluster)?.filter(({ change }) => change !== permit.change) ?? [];
    this.byCluster.set(permit.cluster, [...others, permit]);
  }
}

/** A Rollout's next status, and what each of its clusters waits for. */
export function planRollout(input: RolloutInput): RolloutPlan {
  const { name, spec, status, requests, now } = input;
  const holds = new Map<string, Hold>();
  const waves = sortIntoWaves(input, holds);
  const places: Places = new Map(waves.flatMap((wave) => wave.sites.map((site) => [site.key, { site, wave }])));
  const permits = followStoredPermits(input, places);
  addPermitsForWorkUnderWay(permits, places, now);

  const since = status.since ?? new Date(now).toISOString();
  const evidence = new Evidence(new ValuesByWave(status.passed), (site) => permits.of(site), now);
  const failures = failuresPastBudget(waves, permits.all());
  const halted = new Set(failures.flatMap(({ values }) => values));
  const haltedReverts = new Set(failures.flatMap(({ reverts = [] }) => reverts));
  const approved = new ValuesByWave(status.approved);
  const gate: Gate = { name, spec, waves, evidence, approved, halted, haltedReverts, now };
  const approvals = takeApproval(gate, since, requests.approve);
  const dueForPermit = grantPermits(gate, input, permits, holds);

  const placed = permits.all().flatMap((permit) => {
    const place = places.get(permit.cluster);
    return place ? [{ permit, ...place }] : [];
  });
  const dueInSoak = placed.filter(({ permit, site, wave }) => nextLookAt(permit, site, wave.soak) <= now);
  const left = permits.all().filter((permit) => isStillNeeded(permit, places.get(permit.cluster)?.wave, gate));
  const taken = Object.entries({ ...status.requests, ...requests }).filter(([, value]) => value !== undefined);
  const times = [
    ...spec.freezes.flatMap(({ from, until }) => [Date.parse(from), Date.parse(until)]).filter((at) => at > now),
    ...[...holds.values()].map(({ until = Infinity }) => until),
    ...placed.map(({ permit, site, wave }) => nextTurnOf(permit, site, wave.soak)),
  ];
  return {
    status: {
      since,
      permits: left.toSorted((a, b) => (a.cluster < b.cluster ? -1 : Number(a.cluster > b.cluster))),
      passed: evidence.passed.toStatus(),
      approved: approved.toStatus(),
      requests: taken.length ? Object.fromEntries(taken) : undefined,
    },
    waves,
    holds,
    halted,
    haltedReverts,
    approvals,
    toLook: [...new Set([...dueForPermit, ...dueInSoak.map(({ site }) => site.key)])],
    nextAt: times.reduce((soonest, at) => Math.min(soonest, at), evidence.nextAt),
  };
}

/** Moves each stored permit on by its cluster's status, and drops those that no longer matter. */
function followStoredPermits({ status, requests, looks, now }: RolloutInput, places: Places): Permits {
  const sites = [...places.values()].map(({ site }) => site);
  const wantedAnew = new Set(sites.flatMap(({ wantsAnew }) => wantsAnew));
  const wanted = new Set(sites.flatMap(({ wants }) => wants));
  const forgives = requests.retry !== undefined && requests.retry !== status.requests?.retry;

  // A failure outlives the revert of its own cluster, for as long as another still wants the value.
  const stillCounts = (failure: Permit, site: Site | undefined): boolean =>
    failure.values.some((value) => wantedAnew.has(value) || (!!site && runs(site, value))) ||
    !!failure.reverts?.some((value) => wanted.has(value)) ||
    (!!site && isAtWorkOn(site, failure));

  const permits = new Permits();
  for (const stored of status.permits ?? []) {
    const place = places.get(stored.cluster);
    const permit = forgives && stored.state === 'Failed' ? moveTo(stored, 'Forgiven', now) : stored;
    const next = place
      ? followPermit(permit, place.site, { now, soakMs: place.wave.soak, look: looks?.get(stored.cluster) })
      : permit;
    if (next && (next.state === 'Failed' ? stillCounts(next, place?.site) : place)) permits.put(next);
  }
  return permits;
}

/** An expedited cluster starts with no permit, and no cluster has one after the loss of the status. */
function addPermitsForWorkUnderWay(permits: Permits, places: Places, now: number): void {
  for (const { site, wave } of places.values()) {
    const state = site.change?.state;
    if ((state === 'Running' || state === 'Paused') && !permits.of(site).some((permit) => isAtWorkOn(site, permit)))
      permits.put(moveTo(permitFor(site, wave), state, now));
  }
}

/** A soaked permit is evidence until its values have passed the wave. No wave waits for the last one's evidence. */
function isStillNeeded(permit: Permit, wave: WaveSites | undefined, { waves, evidence }: Gate): boolean {
  if (!wave || permit.state !== 'Soaked') return true;
  if (wave === waves.at(-1)) return false;
  // Not `some`: asking about a value is what records it as passed.
  return permit.values.filter((value) => evidence.standingOf(wave, value) !== 'passed').length > 0;
}

function sortIntoWaves(input: RolloutInput, holds: Map<string, Hold>): WaveSites[] {
  const { name, spec, sites, looks, isolateNamespaces, now } = input;
  const waves = spec.waves.map((wave): WaveSites => ({ ...wave, sites: [], isExpected: false }));
  const namespaces = (spec.namespaces ?? (isolateNamespaces ? [] : undefined)) && new Set(spec.namespaces);
  for (const site of sites) {
    const isAllowed = namespaces?.has(site.namespace) ?? true;
    const wave = waves.find(({ selector = {} }) =>
      Object.entries(selector).every(([key, value]) => site.labels[key] === value),
    );
    const look = looks?.get(site.key);
    if (site.rollout !== name) {
      if (wave && isAllowed && site.rollout === undefined) wave.isExpected = true;
    } else if (!isAllowed)
      holds.set(site.key, missingRollout(name, `does not list the namespace ${site.namespace} in spec.namespaces`));
    else
      wave?.sites.push(
        look && look.reason !== site.health.reason ? { ...site, health: { ...look, since: now } } : site,
      );
  }
  return waves;
}

function permitFor(site: Site, wave: WaveSites): Omit<Permit, 'state' | 'since'> {
  const { key, change, wants, wantsAnew } = site;
  // A cluster that was broken before says nothing of its revert.
  const reverts = isRescue(site) ? [] : wants.filter((value) => !wantsAnew.includes(value));
  return {
    cluster: key,
    change: change?.id ?? '',
    wave: wave.name,
    values: wantsAnew,
    reverts: reverts.length ? reverts : undefined,
  };
}

function failuresPastBudget(waves: WaveSites[], permits: Permit[]): Permit[] {
  const failures = permits.filter(({ state }) => state === 'Failed');
  const isTolerated = ({ wave: name }: Permit): boolean => {
    const { maxFailures = 0, sites = [] } = waves.find((wave) => wave.name === name) ?? {};
    const budget = typeof maxFailures === 'number' ? maxFailures : (parseFloat(maxFailures) * sites.length) / 100;
    return failures.filter(({ wave }) => wave === name).length <= budget;
  };
  return failures.filter((permit) => !isTolerated(permit));
}

/** Approves exactly the values that the request was made for. Gives those that wait after that. */
function takeApproval(gate: Gate, since: string, request: string | undefined): Map<string, Approval> {
  const approvals = new Map<string, Approval>();
  for (const wave of gate.waves) {
    const waiting = wave.sites.flatMap(({ change, wantsAnew }) => (change?.state === 'Waiting' ? wantsAnew : []));
    const values = [...new Set(waiting)].filter((value) => awaitsApproval(valueHold(gate, wave, value))).sort();
    const approval = { request: `${wave.name}:${hashOf([since, values])}`, values };
    if (approval.request === request) for (const value of values) gate.approved.add(wave, value);
    else if (values.length) approvals.set(wave.name, approval);
  }
  return approvals;
}

/** Gives the clusters that would get a permit once a look has shown them healthy. */
function grantPermits(
  gate: Gate,
  { status, looks, now }: RolloutInput,
  permits: Permits,
  holds: Map<string, Hold>,
): string[] {
  const all = permits.all();
  const toLook: string[] = [];
  const granted = new Map(
    status.permits?.filter(({ state }) => state === 'Running').map((each) => [each.change, each]),
  );
  let room = ROOM_FOR_PERMITS - JSON.stringify(all).length;
  for (const wave of gate.waves) {
    let busy = all.filter((permit) => permit.wave === wave.name && permit.state === 'Running').length;
    // Those that have their permit keep it, and then those that have begun go on.
    const rank = ({ change }: Site): number => (granted.has(change?.id ?? '') ? 0 : change?.state === 'Paused' ? 1 : 2);
    const waiting = wave.sites.filter(
      ({ change, isExpedited }) => change && change.state !== 'Running' && !isExpedited,
    );
    for (const site of waiting.toSorted((a, b) => rank(a) - rank(b) || (a.key < b.key ? -1 : 1))) {
      const own = permits.of(site).find((permit) => isAtWorkOn(site, permit));
      const hold = siteHold(gate, wave, site) ?? (own?.state === 'Failed' ? failureHold(gate) : undefined);
      if (hold) {
        holds.set(site.key, hold);
        continue;
      }

      const earlier = granted.get(site.change?.id ?? '');
      const hasSlot = busy < wave.maxParallel && (earlier ?? (room > 0 && busy < slotsFor(gate, wave, site)));
      if (!hasSlot) {
        holds.set(site.key, { reason: 'WaitingForSlot', why: `for its turn in the wave ${wave.name}` });
        continue;
      }
      busy++;
      const permit = earlier ?? moveTo(permitFor(site, wave), 'Running', now);
      room -= JSON.stringify(permit).length;
      // What the status says of its health may be a whole interval old.
      if (earlier ?? looks?.has(site.key)) permits.put(permit);
      else toLook.push(site.key);
    }
  }
  return toLook;
}
