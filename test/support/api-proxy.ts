import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { Agent, request } from 'node:https';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';

export interface Call {
  method: string;
  /** Without the query. */
  path: string;
  body: string;
}

/** Close the connection, leave it open and unanswered for good, or answer with this status. Nothing lets the call pass. */
export type Verdict = 'drop' | 'hang' | number | undefined;

const refusal = (code: number) => ({ kind: 'Status', status: 'Failure', code, message: `The proxy answers ${code}.` });

/** A relay on loopback between a worker and a test stack's API server, which sees and may spoil every call. */
export class ApiProxy {
  /** Asked before the server gets a call. */
  before: (call: Call) => Verdict = () => undefined;
  /** Asked once the server has acted on a call, with its status. The answer waits for the verdict. */
  after: (call: Call, status: number) => Verdict | Promise<Verdict> = () => undefined;
  /** Leads through the proxy. */
  kubeconfig: string;
  private readonly watches = new Set<{ outgoing; isSilent: boolean }>();
  private readonly server = createServer({ keepAliveTimeout: 0 }, (incoming, outgoing) =>
    this.relay(incoming, outgoing).catch(() => outgoing.destroy()),
  );
  private upstream: { url: string; agent: Agent };

  /** The proxy's users have the login that the kubeconfig `login` has. */
  static async start(stack, login = stack.kubeconfig) {
    const proxy = new ApiProxy();
    proxy.upstream = { url: stack.api.url, agent: new Agent({ ca: stack.api.ca, keepAlive: true }) };
    await once(proxy.server.listen(0, '127.0.0.1'), 'listening');
    const { port } = proxy.server.address();
    const config = JSON.parse(await readFile(login, 'utf8'));
    config.clusters[0].cluster = { server: `http://127.0.0.1:${port}`, 'insecure-skip-tls-verify': true };
    proxy.kubeconfig = join(stack.folder, `proxy-${port}.kubeconfig`);
    await writeFile(proxy.kubeconfig, JSON.stringify(config), { mode: 0o600 });
    return proxy;
  }

  stop() {
    this.server.close().closeAllConnections();
    this.upstream.agent.destroy();
  }

  /** The watches that are open now stay open, and never get another byte. */
  silenceWatches() {
    for (const watch of this.watches) watch.isSilent = true;
  }

  /** Ends each silenced watch as the server does when it has forgotten the watch's version. Gives their number. */
  expireSilentWatches() {
    const silent = [...this.watches].filter(({ outgoing, isSilent }) => isSilent && !outgoing.writableEnded);
    for (const { outgoing } of silent) outgoing.end(`${JSON.stringify({ type: 'ERROR', object: refusal(410) })}\n`);
    return silent.length;
  }

  private async relay(incoming, outgoing) {
    const { method, url, headers } = incoming;
    const call = { method, path: url.split('?')[0], body: (await buffer(incoming)).toString() };
    if (this.carryOut(this.before(call), outgoing)) return;

    const { host, ...forwarded } = headers;
    const onward = request(this.upstream.url + url, { agent: this.upstream.agent, method, headers: forwarded });
    const [reply] = await once(onward.on('error', () => undefined).end(call.body), 'response');
    if (url.includes('watch=true') && reply.statusCode === 200) return this.relayWatch(reply, outgoing);

    reply.on('error', () => undefined);
    if (this.carryOut(await this.after(call, reply.statusCode), outgoing)) reply.resume();
    else pipeline(reply, outgoing.writeHead(reply.statusCode, reply.headers), () => undefined);
  }

  private async relayWatch(reply, outgoing) {
    const watch = { outgoing, isSilent: false };
    this.watches.add(watch);
    outgoing.on('close', () => (this.watches.delete(watch), reply.destroy()));
    outgoing.writeHead(200, reply.headers).flushHeaders();
    const lines = createInterface({ input: reply }).on('error', () => undefined);
    lines.on('line', (line) => watch.isSilent || outgoing.write(`${line}\n`));
    await new Promise((resolve) => reply.on('close', resolve));
    if (!watch.isSilent) outgoing[reply.complete ? 'end' : 'destroy']();
  }

  private carryOut(verdict: Verdict, outgoing) {
    if (verdict === 'drop') outgoing.destroy();
    if (typeof verdict === 'number') {
      outgoing.writeHead(verdict, { 'content-type': 'application/json', 'retry-after': '1' });
      outgoing.end(JSON.stringify(refusal(verdict)));
    }
    return verdict !== undefined;
  }
}
