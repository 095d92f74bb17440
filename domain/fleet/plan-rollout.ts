import { Evidence, Marks, runs, type WaveSites } from './evidence.js';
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

/** A Rollout's next status, and what each of its clusters waits for. */
export function planRollout(input: RolloutInput): RolloutPlan {
  const { name, spec, status, requests, looks, now } = input;
  const holds = new Map<string, Hold>();
  const waves = sortIntoWaves(input, holds);
  const places = new Map(waves.flatMap((wave) => wave.sites.map((site) => [site.key, { site, wave }])));
  const wanted = new Set([...places.values()].flatMap(({ site }) => site.wantsAnew));
  const wantedAtAll = new Set([...places.values()].flatMap(({ site }) => site.wants));
  const forgives = requests.retry !== undefined && requests.retry !== status.requests?.retry;

  const permits = new Map<string, Permit[]>();
  const permitsOf = ({ key }: Site): Permit[] => permits.get(key) ?? [];
  const keep = (permit: Permit): void => {
    const others = permits.get(permit.cluster)?.filter(({ change }) => change !== permit.change) ?? [];
    permits.set(permit.cluster, [...others, permit]);
  };
  for (const stored of status.permits ?? []) {
    const place = places.get(stored.cluster);
    const permit = forgives && stored.state === 'Failed' ? moveTo(stored, 'Forgiven', now) : stored;
    const next =
      place && followPermit(permit, place.site, { now, soakMs: place.wave.soak, look: looks?.get(stored.cluster) });
    const kept = place ? next : permit.state === 'Failed' && permit;
    // A failure outlives the revert of its own cluster, for as long as another still wants the value.
    const matters = (value: string): boolean => wanted.has(value) || (!!place && runs(place.site, value));
    const stands = (failure: Permit): boolean =>
      failure.values.some(matters) ||
      !!failure.reverts?.some((value) => wantedAtAll.has(value)) ||
      (!!place && isAtWorkOn(place.site, failure));
    if (kept && (kept.state !== 'Failed' || stands(kept))) keep(kept);
  }
  // An expedited cluster has no permit, and nor has any after the loss of the status.
  for (const { site, wave } of places.values()) {
    const state = site.change?.state;
    if ((state === 'Running' || state === 'Paused') && !permitsOf(site).some((permit) => isAtWorkOn(site, permit)))
      keep(moveTo(permitFor(site, wave), state, now));
  }

  const since = status.since ?? new Date(now).toISOString();
  const evidence = new Evidence(new Marks(status.passed), permitsOf, now);
  const failures = failuresPastBudget(waves, [...permits.values()].flat());
  const halted = new Set(failures.flatMap(({ values }) => values));
  const haltedReverts = new Set(failures.flatMap(({ reverts = [] }) => reverts));
  const gate: Gate = { name, spec, waves, evidence, approved: new Marks(status.approved), halted, haltedReverts, now };
  const approvals = takeApproval(gate, since, requests.approve);
  const toLook = grantPermits(gate, input, { permitsOf, keep, holds, all: [...permits.values()].flat() });

  let nextAt = Math.min(
    ...spec.freezes.flatMap(({ from, until }) => [Date.parse(from), Date.parse(until)]).filter((at) => at > now),
  );
  for (const { until = Infinity } of holds.values()) nextAt = Math.min(nextAt, until);
  const left = [...permits.values()].flat().filter((permit) => {
    const { site, wave } = places.get(permit.cluster) ?? {};
    if (!site || !wave) return true;
    if (nextLookAt(permit, site, wave.soak) <= now) toLook.push(site.key);
    nextAt = Math.min(nextAt, nextTurnOf(permit, site, wave.soak));
    if (permit.state !== 'Soaked') return true;
    return (
      wave !== waves.at(-1) && permit.values.filter((value) => evidence.standingOf(wave, value) !== 'passed').length > 0
    );
  });
  const taken = Object.entries({ ...status.requests, ...requests }).filter(([, value]) => value !== undefined);
  return {
    status: {
      since,
      permits: left.toSorted((a, b) => (a.cluster < b.cluster ? -1 : Number(a.cluster > b.cluster))),
      passed: evidence.passed.toStatus(),
      approved: gate.approved.toStatus(),
      requests: taken.length ? Object.fromEntries(taken) : undefined,
    },
    waves,
    holds,
    halted,
    haltedReverts,
    approvals,
    toLook: [...new Set(toLook)],
    nextAt: Math.min(nextAt, evidence.nextAt),
  };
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

interface Ledger {
  all: Permit[];
  permitsOf: (site: Site) => Permit[];
  keep: (permit: Permit) => void;
  holds: Map<string, Hold>;
}

/** Gives the clusters that would get a permit once a look has shown them healthy. */
function grantPermits(gate: Gate, { status, looks, now }: RolloutInput, ledger: Ledger): string[] {
  const { all, permitsOf, keep, holds } = ledger;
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
      const own = permitsOf(site).find((permit) => isAtWorkOn(site, permit));
      const hold = siteHold(gate, wave, site) ?? (own?.state === 'Failed' ? failureHold(gate) : undefined);
      if (hold) {
        holds.set(site.key, hold);
        continue;
      }

      const earlier = granted.get(site.change?.id ?? '');
      const hasSlot = busy < wave.maxParallel && (earlier ?? (room > 0 && busy < slotsFor(gate, wave, site)));
      if (!hasSlot) {
        holds.set(site.key, { reason: 'WaitingForSlot', words: `for its turn in the wave ${wave.name}` });
        continue;
      }
      busy++;
      const permit = earlier ?? moveTo(permitFor(site, wave), 'Running', now);
      room -= JSON.stringify(permit).length;
      // What the status says of its health may be a whole interval old.
      if (earlier ?? looks?.has(site.key)) keep(permit);
      else toLook.push(site.key);
    }
  }
  return toLook;
}
