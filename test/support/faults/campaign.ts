import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { ApiProxy } from '../api-proxy.js';
import { chartKubeconfig } from '../chart.js';
import { Lane, PHASES, type Phase, type Story } from './lane.js';

export const SEED = Number(process.env.METALFLOW_FAULT_SEED ?? 1);
/** Tries one write of each create and no more, to show that a campaign itself works. */
const IS_SMOKE = Boolean(process.env.METALFLOW_FAULT_SMOKE);
export const CAMPAIGN_MS = 60 * 60_000;

// Held lanes share one blow. It falls when no more are coming, and before the worker gives up on the first.
const QUIET_MS = 2_500;
const LONGEST_HOLD_MS = 20_000;
/** With no write and no blow. Shorter than a workflow's own timer, so that a lost signal fails the campaign. */
const LONGEST_SILENCE_MS = 120_000;

export type Subject = () => Promise<Story>;

export interface Trial {
  title: string;
  /** Happens while the answer to a write is held back. That answer is lost in any case. */
  blow?: (held: Story[]) => Promise<unknown>;
  /** Tries only this many writes of each phase and subject. */
  sample?: number;
  phases?: readonly Phase[];
  /** Fields of the outcome, at any depth, that this fault may rightly change. */
  mayChange?: string[];
}

/** Tells each story once without faults, and then once for each of its writes, with a fault just after that write. */
export class Campaign {
  proxy: ApiProxy;
  worker;
  private readonly cleanRuns = new Map<Subject, Record<Phase, { writes: string[]; outcome: unknown }>>();
  private readonly report: string[] = [];
  private trials = 0;

  constructor(private readonly m) {}

  async start(subjects: Subject[]) {
    this.proxy = await ApiProxy.start(this.m.stack, await chartKubeconfig(this.m, [], {}));
    this.worker = await this.m.startWorker(['--leader-lease', '3'], { KUBECONFIG: this.proxy.kubeconfig });
    const lanes = await Promise.all(subjects.map(async (subject) => new Lane(await subject())));
    for (const subject of subjects) this.cleanRuns.set(subject, {});
    for (const phase of PHASES) {
      await this.play(phase, lanes, new Map());
      for (const [index, lane] of lanes.entries()) {
        this.cleanRuns.get(subjects[index])[phase] = { writes: lane.writes, outcome: await lane.outcome() };
      }
      const counts = lanes.map(({ story, writes }) => `${story.type.kind} ${writes.length}`);
      this.report.push(`writes of a clean ${phase}: ${counts.join(', ')}`);
    }
  }

  stop() {
    this.proxy?.stop();
    console.log([`Fault points, with seed ${SEED}:`, ...this.report].join('\n'));
  }

  /** A blow: kill -9, `meanwhile`, and a new worker. */
  kill(meanwhile = async (_held: Story[]) => undefined) {
    return async (held: Story[]) => {
      await this.worker.kill();
      await meanwhile(held);
      await this.worker.start();
    };
  }

  /** Runs the fault points side by side, and expects each phase of each lane to end as it did in the clean run. */
  async try({ title, blow, sample, phases = PHASES, mayChange = [] }: Trial) {
    const seed = SEED + this.trials++;
    const planned = [...this.cleanRuns].flatMap(([subject, clean]) => {
      const points = Object.fromEntries(
        phases.map((phase) => [phase, pick(clean[phase].writes, IS_SMOKE ? 1 : sample, seed)]),
      );
      const length = Math.max(1, ...Object.values(points).map((writes) => writes.length));
      return Array.from({ length }, async (_, index) => ({
        lane: new Lane(await subject()),
        clean,
        pointIn: (phase) => points[phase]?.[index],
      }));
    });
    const runs = await Promise.all(planned);
    const comparable = (outcome) =>
      JSON.parse(JSON.stringify(outcome, (key, value) => (mayChange.includes(key) ? undefined : value)));

    for (const phase of IS_SMOKE ? (['create'] as const) : PHASES) {
      const points = new Map(runs.flatMap(({ lane, pointIn }) => (pointIn(phase) ? [[lane, pointIn(phase)]] : [])));
      const { struck, recoveryMs } = await this.play(
        phase,
        runs.map(({ lane }) => lane),
        points,
        blow,
      );
      const [found, wanted] = [{}, {}];
      for (const { lane, clean } of runs) {
        const at = `${lane.story.type.kind}, ${phase}: ${title} after ${points.get(lane) ?? 'no write'}`;
        // How often a status is written, and so an Event, depends on timing. Every other write must come again.
        const wasMissed = points.has(lane) && !struck.has(lane) && !/(\/status|events) #/.test(at);
        const [outcome, expected] = [
          { ...(await lane.outcome()), wasMissed },
          { ...clean[phase].outcome, wasMissed: false },
        ].map(comparable);
        if (!isDeepStrictEqual(outcome, expected)) [found[at], wanted[at]] = [outcome, expected];
      }
      expect(found).toEqual(wanted);
      if (points.size > 0) this.report.push(summarize(`${title}, ${phase}`, points, struck, recoveryMs));
    }
  }

  private async play(phase: Phase, lanes: Lane[], points: Map<Lane, string>, blow?: Trial['blow']) {
    const struck = new Set<Lane>();
    let held: { story: Story; since: number; release: () => void }[] = [];
    let lastWriteAt = Date.now();
    this.proxy.after = async (call, status) => {
      if (call.method === 'GET' || status >= 300) return undefined;
      for (const lane of lanes) {
        const write = lane.note(call, status);
        if (write) lastWriteAt = Date.now();
        if (!write || write !== points.get(lane)) continue;
        struck.add(lane);
        if (blow) await new Promise((release) => held.push({ story: lane.story, since: Date.now(), release }));
        return 'drop';
      }
    };

    let isOver = false;
    const explain = (lane: Lane) => (error) => {
      const what = `${lane.story.type.kind}, ${phase}: stuck after ${points.get(lane) ?? 'no fault'}`;
      throw new Error([what, error.message, ...lane.writes].join('\n'));
    };
    const isStuck = () => Date.now() - lastWriteAt > LONGEST_SILENCE_MS;
    const ends = Promise.all(lanes.map((lane) => lane.play(this.m, phase, isStuck).catch(explain(lane))));
    ends.catch(() => undefined).finally(() => (isOver = true));
    let lastBlowAt;
    for (; !isOver; await sleep(50)) {
      const isQuiet = struck.size === points.size || Date.now() - lastWriteAt > QUIET_MS;
      if (held.length === 0 || !(isQuiet || Date.now() - held[0].since > LONGEST_HOLD_MS)) continue;
      const hit = held;
      held = [];
      await blow(hit.map(({ story }) => story));
      lastBlowAt = lastWriteAt = Date.now();
      for (const { release } of hit) release();
    }
    await ends;
    return { struck, recoveryMs: lastBlowAt && Date.now() - lastBlowAt };
  }
}

/** Starts the worker behind the proxy, and makes the clean runs. */
export function useCampaign(m, subjects: Subject[]) {
  const campaign = new Campaign(m);
  beforeAll(() => campaign.start(subjects), CAMPAIGN_MS);
  afterAll(() => campaign.stop());
  return campaign;
}

function pick(writes: string[], sample: number | undefined, seed: number): string[] {
  const length = Math.min(sample ?? Infinity, writes.length);
  return fc.sample(fc.shuffledSubarray(writes.toSorted(), { minLength: length, maxLength: length }), {
    seed,
    numRuns: 1,
  })[0];
}

function summarize(title: string, points: Map<Lane, string>, struck: Set<Lane>, recoveryMs: number | undefined) {
  const kindsOf = (lanes) => [...lanes].map(({ story }) => story.type.kind);
  const count = (lanes, kind) => kindsOf(lanes).filter((each) => each === kind).length;
  const counts = [...new Set(kindsOf(points.keys()))].map(
    (kind) => `${kind} ${count(struck, kind)} of ${count(points.keys(), kind)}`,
  );
  return `${title}: ${counts.join(', ')}${recoveryMs ? `; all converged ${Math.ceil(recoveryMs / 1000)} s after the last blow` : ''}`;
}
