import { randomUUID } from 'node:crypto';
import type { Agent } from 'node:http';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { KubeConfig } from '@kubernetes/client-node';
import { PATHS, PKI } from '../../domain/node/paths.js';
import { Problem } from '../../domain/resource/problem.js';
import { sh } from '../../domain/ssh/shell.js';
import { KubeApiError } from '../kubernetes/api-error.js';
import { Transport, type ApiRequest } from '../kubernetes/transport.js';
import type { Commands } from './commands.js';

const CURL_OPTIONS = [
  ...['--silent', '--globoff', '--noproxy', '*', '--max-time', '5', '--user-agent', 'metalflow'],
  ...['--cacert', `${PKI}/ca.crt`, '--cert', PATHS.ownLogin],
];

interface Answer {
  code: number;
  body: string;
}

/**
 * Has the master read its API server with Metalflow's login, and compress the answers, which TLS in a tunnel rules out.
 * Reads that begin together share one command. Writes take the tunnel, and so does everything from the first trouble on,
 * so that errors read as they do everywhere else.
 */
export class ReadsOnMaster extends Transport {
  private batch?: { requests: ApiRequest[]; answers: Promise<Answer[]> };
  private hasHadTrouble = false;

  constructor(
    config: KubeConfig,
    tunnels: Agent,
    private readonly commands: Commands,
  ) {
    super(config, tunnels);
  }

  override async text(request: ApiRequest): Promise<string> {
    if (request.method !== 'GET' || this.hasHadTrouble) return super.text(request);
    const { requests, answers } = (this.batch ??= { requests: [], answers: this.sendNextBatch() });
    const index = requests.push(request) - 1;
    const answer = (await answers)[index];
    if (answer?.code === 200) return answer.body;
    if (answer?.code === 404) throw new KubeApiError(404, `GET ${request.path} answered 404`);
    this.hasHadTrouble = true;
    return super.text(request);
  }

  /** Gives no answer at all if one is cut short. */
  private async sendNextBatch(): Promise<Answer[]> {
    await nextTurn();
    const { requests = [] } = this.batch ?? {};
    this.batch = undefined;
    const marker = randomUUID();
    const transfers = requests.map((request) => {
      const own = ['--header', `Accept: ${request.accept ?? 'application/json'}`, '--url', this.urlOf(request).href];
      return sh`${CURL_OPTIONS} --connect-to "::$server" --write-out ${`%{http_code}${marker}`} ${own}`;
    });
    const script = this.commands.line(`server=$(local_api)\ncurl --fail-early ${transfers.join(' --next ')}`);
    try {
      const parts = (await this.commands.look(script, { what: 'Reading the cluster' })).split(marker);
      return parts.map((part) => ({ code: Number(part.slice(-3)), body: part.slice(0, -3) }));
    } catch (error) {
      if (error instanceof Problem) return [];
      throw error;
    }
  }
}
