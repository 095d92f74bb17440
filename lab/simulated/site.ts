import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { deserialize, serialize } from 'node:v8';
import type { KubeObject } from '../../domain/resource/object.js';
import { messageOf, Problem, retryable } from '../../domain/resource/problem.js';
import { SECOND_MS, type Call, type HostCalls } from './calls.js';
import { clusterOf, clustersAt } from './cluster.js';
import { runControllers } from './controllers.js';
import { etcdOf } from './etcd.js';
import { KNOWN_FAULTS } from './faults.js';
import { keptChangesOf } from './kept-changes.js';
import { answerKubeRequest } from './kube-api.js';
import { kubeadmOf } from './kubeadm.js';
import { SimulatedMachine, type Surroundings } from './machine.js';
import { systemOf } from './system.js';

/**
 * Simulated hosts, served on loopback to workers in other processes. Their clock moves only while someone asks them
 * something, so neither a slow machine nor a killed worker makes time run off.
 */
export class SimulatedSite implements Surroundings {
  now = 1_800_000_000;
  readonly faults = [...KNOWN_FAULTS];
  readonly clusters = clustersAt(this);
  readonly machines = new Map<string, SimulatedMachine>();
  readonly registries = new Map<string, string>();
  readonly journal: Surroundings['journal'] = [];
  /** Runs before each call to a host. It may wait, or throw in the call's place. */
  beforeCall?: (call: Call) => Promise<void> | void;
  private tickedAt = 0;
  private added = 0;
  private readonly server: Server = createServer((request, response) => {
    this.answer(request).then(
      ({ code, body }) => response.writeHead(code).end(body),
      (error: unknown) => response.writeHead(500).end(messageOf(error)),
    );
  });

  async start(): Promise<this> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    return this;
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** From a range that is set aside for benchmarks. It only names the host, and is never dialled. */
  spareAddress(): string {
    this.added++;
    return `198.18.${Math.floor(this.added / 250)}.${(this.added % 250) + 1}`;
  }

  /** A blank host. One that has the address already is replaced. */
  addMachine(address = this.spareAddress()): SimulatedMachine {
    const machine = new SimulatedMachine(this, address);
    this.machines.set(address, machine);
    return machine;
  }

  advance(seconds: number): void {
    for (let second = 0; second < seconds; second++) {
      this.now++;
      for (const machine of this.machines.values()) machine.tick();
      for (const cluster of this.clusters.values()) runControllers(cluster);
    }
  }

  private async answer(request: IncomingMessage): Promise<{ code: number; body: string | Buffer }> {
    const payload = await buffer(request);
    if (Date.now() - this.tickedAt >= SECOND_MS) {
      this.advance(1);
      this.tickedAt = Date.now();
    }
    if (request.url === '/now') return { code: 200, body: String(this.now) };
    const [, knocked] = /^\/knock\/(.*)/.exec(request.url ?? '') ?? [];
    if (knocked) return { code: 200, body: this.machines.get(knocked)?.isReachable ? 'SSH' : '' };
    const [, address = '', path] = /^\/hosts\/([^/]+)(\/.*)$/.exec(request.url ?? '') ?? [];
    if (!path) return { code: 200, body: serialize(await this.call(deserialize(payload) as Call)) };

    const machine = this.machines.get(address);
    const cluster = machine && clusterOf(machine);
    if (!machine?.isReachable || !cluster?.hasApiOn(machine))
      return { code: 503, body: 'The API server does not answer.' };
    const object = JSON.parse(payload.toString() || '{}') as KubeObject;
    const { code, body } = answerKubeRequest(cluster, request.method ?? '', new URL(path, this.url), object);
    return { code, body: JSON.stringify(body) };
  }

  private async call(call: Call): Promise<object> {
    const { address, part, method, args } = call;
    try {
      await this.beforeCall?.(call);
      const machine = this.machines.get(address);
      if (!machine?.isReachable) throw retryable('HostUnreachable', `${address} does not answer.`);
      const calls: HostCalls = {
        ...systemOf(machine),
        kubeadm: kubeadmOf(machine),
        etcd: etcdOf(machine),
        changes: keptChangesOf(machine),
      };
      return { value: await (calls[part] as Record<string, (...args: unknown[]) => unknown>)[method]?.(...args) };
    } catch (error) {
      if (error instanceof Problem) return { obstacle: error.toObstacle() };
      throw error;
    }
  }
}
