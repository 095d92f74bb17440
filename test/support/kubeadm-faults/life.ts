import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { HOST_RECORDS } from '../../../domain/hosts/host-record.js';
import { ROLLOUTS } from '../../../domain/fleet/rollout.js';
import { PROVISIONINGS } from '../../../domain/provisioning/schema.js';
import { CONFIG_MAPS, SECRETS } from '../../../domain/resource/builtin.js';
import { Lane, listAll } from '../faults/lane.js';
import { noteProgress } from '../progress.js';

export interface Chapter {
  title: string;
  begin: () => unknown;
  /** Throws until the chapter is over. */
  expectEnd: () => unknown;
  /** How many nodes Metalflow may have out of service at once. The default is one. */
  mostDown?: number;
  /** A host that is away when it is to be wiped stays retained, so here an outage ends before the worker goes on. */
  givesUpHosts?: boolean;
  /** It only sets the scene, and gets no faults of its own. */
  isPrelude?: boolean;
}

const SETTLING_MS = 45_000;
// Certificates, keys and hashes.
const RANDOM = /-----BEGIN[^"]*?END [A-Z ]+-----|[A-Za-z0-9+/]{43,}={0,2}|\b[0-9a-f]{8,64}\b/g;
// In a file's name, since the epoch, or with a process ID at the start of a line of Kubernetes' logs.
const TIME = /\b\d{8}T\d{6}Z|(?<=\W)[12]\d{9}(\d{3})?\b|\b[IWEF]\d{4} [\d:.]{15} +\d+/g;

/** One telling of a story on a ground of its own, with a fault after each of the writes in `faults`. */
export class Life {
  /** Named as in `upgrade: cp-1 kubeadm.upgrade #1`. */
  readonly points: string[] = [];
  readonly struck: string[] = [];
  /** By chapter. */
  readonly outcomes = {};
  /** What went wrong, apart from an outcome. */
  readonly complaints: string[] = [];
  heardAt = Date.now();
  chapter?: Chapter;
  private readonly lane: Lane;

  constructor(
    private readonly m,
    readonly ground,
    private readonly chapters: Chapter[],
    readonly faults = new Map<string, string>(),
    private readonly clean?: Life,
  ) {
    const types = [PROVISIONINGS, ROLLOUTS, HOST_RECORDS, CONFIG_MAPS, SECRETS];
    const isOwn = ({ metadata: { name } }) => this.lane.generalized(name) !== name && !name.startsWith('sh.helm');
    const objects = () => listAll(m.api, types, { namespace: 'default' }, isOwn);
    this.lane = new Lane({ names: ground.names, objects, facts: () => ground.facts() });
  }

  /** Each gives the name of the point, if the write is this life's. */
  noteApiWrite(call, status) {
    return this.pointOf(this.lane.note(call, status));
  }

  noteHostWrite(address, write) {
    // A vote goes through whichever member of etcd is up first.
    const place = String(write).startsWith('move.setPeerUrl') ? 'a master' : address;
    const general = this.lane
      .generalized(`${place} ${write}`)
      .replace(/(token|probe|proxy|csr|swap)-\w{5,}(-\d+T\d+Z)?/, '$1');
    return this.pointOf(this.lane.numbered(general.replace(/\/(api|apis\/[^/]+)\/v1\//, '')));
  }

  async live() {
    for (const chapter of this.chapters) {
      this.chapter = chapter;
      this.lane.writes = [];
      this.heardAt = Date.now();
      await chapter.begin();
      if (!(await this.reachesEnd(chapter))) return;
      const down = this.ground.takeMostDown();
      if (down.length > (chapter.mostDown ?? 1)) this.complain(`${down.join(' and ')} were down together`);
      for (const name of await this.ground.rebootedTwice()) this.complain(`${name} was rebooted twice`);
      if (!chapter.isPrelude) this.outcomes[chapter.title] = await this.lastingOutcome(chapter);
    }
    this.chapter = undefined;
  }

  /** The chapter, with the faults that it has had. */
  describe(title) {
    const own = this.struck.filter((point) => point.startsWith(`${title}: `));
    return `${this.ground.name}, ${title} (${own.map((point) => `${this.faults.get(point)} after ${point.slice(title.length + 2)}`).join('; ')})`;
  }

  private async reachesEnd({ expectEnd }: Chapter) {
    for (; ; await sleep(500)) {
      try {
        await this.ground.recovered();
        await expectEnd();
        return true;
      } catch (error) {
        noteProgress(this.ground.name, `${this.chapter.title}: ${error.message.split('\n')[0]}`);
        if (Date.now() - this.heardAt < this.ground.longestSilenceMs) continue;
        this.complain(`stuck: ${error.message}\nafter ${this.lane.writes.slice(-8).join(', ')}`);
        return false;
      }
    }
  }

  /** A run that was lost with the database looks like one that has ended, until the controller has started it again. */
  private async lastingOutcome({ title }: Chapter) {
    for (const deadline = Date.now() + SETTLING_MS; ; await sleep(3000)) {
      const outcome = await this.outcome();
      const isClean = !this.clean || isDeepStrictEqual(outcome, this.clean.outcomes[title]);
      if (isClean) return outcome;
      if (Date.now() <= Math.max(deadline, this.heardAt + SETTLING_MS)) continue;
      const differences = differencesOf(outcome, this.clean.outcomes[title]).map((words) => words.join(' '));
      noteProgress(this.ground.name, `FAILED ${this.describe(title)}: ${differences.join('; ')}`);
      return outcome;
    }
  }

  private complain(words) {
    this.complaints.push(`${this.describe(this.chapter.title)}: ${words}`);
    noteProgress(this.ground.name, `FAILED ${this.complaints.at(-1)}`);
  }

  private pointOf(write) {
    if (!write || !this.chapter) return undefined;
    this.heardAt = Date.now();
    if (this.chapter.isPrelude) return undefined;
    this.points.push(`${this.chapter.title}: ${write}`);
    return this.points.at(-1);
  }

  /** Each random value becomes a number, so that it shows where two that should be the same are not. */
  private async outcome() {
    const { facts, ...rest } = await this.lane.outcome();
    const values = [];
    const numberOf = (value) => `<${values.includes(value) ? values.indexOf(value) + 1 : values.push(value)}>`;
    // Conditions stand in the order in which they were first written, which means nothing.
    const byType = (conditions) => conditions?.toSorted((a, b) => a.type.localeCompare(b.type));
    const general = (part, ...marks) =>
      JSON.parse(JSON.stringify(part, (key, value) => (key === 'conditions' ? byType(value) : plain(value, ...marks))));
    const plain = (value, time, random) => {
      if (typeof value === 'string') return ` ${value}`.replace(TIME, time).replace(RANDOM, random).slice(1);
      return value > 1e9 ? time : value;
    };
    // A change's ID may happen to have digits only, and then reads as a time.
    return { facts: general(facts, '<time>', numberOf), ...general(rest, '<varies>', '<varies>') };
  }
}

export function differencesOf(found, wanted, path = ''): [string, string][] {
  if (isDeepStrictEqual(found, wanted)) return [];
  if (![found, wanted].every((value) => value && typeof value === 'object'))
    return [[path, `is ${JSON.stringify(found)}, not ${JSON.stringify(wanted)}`]];
  return Object.keys({ ...found, ...wanted }).flatMap((key) =>
    differencesOf(found[key], wanted[key], `${path}/${key}`),
  );
}
