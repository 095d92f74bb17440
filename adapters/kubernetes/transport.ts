import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeConfig } from '@kubernetes/client-node';
import { messageOf } from '../../domain/resource/problem.js';
import { clip } from '../../domain/resource/text.js';
import { proxyRoute } from '../proxy.js';
import { KubeApiError, type FailureStatus } from './api-error.js';

export interface ApiRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** For the whole exchange, since a stalled proxy keeps its sockets open. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

const TIMEOUT_MS = 30_000;
const THROTTLED_ATTEMPTS = 4;
const KEPT_ALIVE = { keepAlive: true, timeout: 60_000 };

/**
 * Plain JSON over kept-alive connections. The client library supplies only the credentials: its models drop
 * manifest fields that they do not know, and it opens a connection for each request.
 */
export class Transport {
  private readonly server: URL;
  private readonly protocol: typeof http | typeof https;
  private readonly agent: http.Agent | undefined;
  private readonly via: string;

  /** `agent` replaces the connections, for a server that is reached through a tunnel. */
  constructor(
    private readonly config: KubeConfig,
    agent?: http.Agent,
  ) {
    const cluster = config.getCurrentCluster();
    if (!cluster) throw new Error(`The kubeconfig names no cluster for the context "${config.getCurrentContext()}".`);
    this.server = new URL(cluster.server);
    this.protocol = this.server.protocol === 'http:' ? http : https;
    const proxy = agent || cluster.proxyUrl ? undefined : proxyRoute(this.server, KEPT_ALIVE);
    this.via = proxy?.via ?? '';
    // With `proxy-url`, only the library's own agent knows the way.
    this.agent = agent ?? proxy?.agent ?? (cluster.proxyUrl ? undefined : new this.protocol.Agent(KEPT_ALIVE));
  }

  async text(request: ApiRequest): Promise<string> {
    const response = await this.open(request);
    return text(response).catch((error: unknown) => Promise.reject(this.unreachable(error)));
  }

  async json<T>(request: ApiRequest): Promise<T> {
    return JSON.parse(await this.text(request)) as T;
  }

  /** The body of a successful answer, as a stream. */
  async open(request: ApiRequest): Promise<IncomingMessage> {
    for (let attempt = 1; ; attempt++) {
      const response = await this.send(request).catch((error: unknown) => Promise.reject(this.unreachable(error)));
      const code = response.statusCode ?? 0;
      if (code < 300) return response;

      const status = parseStatus(await text(response).catch(() => ''));
      // An eviction that a budget refuses is a 429 too, but names its cause, and the caller must see it.
      if (code !== 429 || status.details?.causes?.length || attempt === THROTTLED_ATTEMPTS) {
        throw new KubeApiError(code, status.message || `${request.method} ${request.path} answered ${code}`, status);
      }
      await sleep(Math.min(Number(response.headers['retry-after']) || 1, 5) * 1000, undefined, {
        signal: request.signal,
      });
    }
  }

  close(): void {
    this.agent?.destroy();
  }

  private async send(request: ApiRequest): Promise<IncomingMessage> {
    const { method, body, signal, timeoutMs = TIMEOUT_MS } = request;
    const options: https.RequestOptions = { method, signal, headers: {} };
    await this.config.applyToHTTPSOptions(options);
    const payload = body === undefined ? undefined : JSON.stringify(body);
    options.agent = this.agent ?? options.agent;
    // A token file may end in a newline, which no header can hold.
    const credentials = Object.entries(options.headers ?? {}).map(
      ([name, value]) => [name, String(value).trim()] as const,
    );
    options.headers = {
      ...Object.fromEntries(credentials),
      'user-agent': 'metalflow',
      accept: request.accept ?? 'application/json',
      ...(payload && {
        'content-type': request.contentType ?? 'application/json',
        'content-length': Buffer.byteLength(payload),
      }),
    };

    return new Promise((resolve, reject) => {
      let isAnswered = false;
      const outgoing = this.protocol.request(this.urlOf(request), options, resolve);
      outgoing.once('response', () => (isAnswered = true));
      const deadline = setTimeout(() => {
        const error = new Error(`no answer in ${timeoutMs / 1000} s`);
        outgoing.destroy(error);
        // A request that still waits for a proxy's tunnel has no socket to report that.
        reject(error);
      }, timeoutMs);
      outgoing.on('close', () => clearTimeout(deadline));
      outgoing.on('error', (error: NodeJS.ErrnoException) => {
        // The server may close an idle connection just as we use it. Only a read is safe to send again unasked.
        const wasStale = method === 'GET' && outgoing.reusedSocket && error.code === 'ECONNRESET' && !isAnswered;
        if (wasStale) resolve(this.send(request));
        else reject(error);
      });
      outgoing.end(payload);
    });
  }

  protected urlOf({ path, query = {} }: ApiRequest): URL {
    const url = new URL(this.server.href.replace(/\/$/, '') + path);
    for (const [name, value] of Object.entries(query))
      if (value !== undefined) url.searchParams.set(name, String(value));
    return url;
  }

  private unreachable(error: unknown): KubeApiError {
    const cause = messageOf(error) || ((error as NodeJS.ErrnoException).code ?? 'no answer');
    return new KubeApiError(0, `Cannot reach the Kubernetes API at ${this.server.origin}${this.via}: ${cause}`);
  }
}

function parseStatus(body: string): FailureStatus {
  try {
    return (JSON.parse(body) as FailureStatus | null) ?? {};
  } catch {
    return { message: clip(body.trim(), 300) };
  }
}
