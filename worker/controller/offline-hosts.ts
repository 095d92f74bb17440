import { setTimeout as sleep } from 'node:timers/promises';
import type { Watch } from '../../adapters/kubernetes/watch.js';
import { backoffMs } from '../../domain/resource/backoff.js';
import { keyOf, type KubeObject } from '../../domain/resource/object.js';
import type { SshTarget } from '../../domain/ssh/target.js';
import type { Controller } from './controller.js';

export interface ProbeRules<T> {
  /** The hosts that the resource's status calls unreachable. */
  silentHostsOf: (resource: T) => SshTarget[];
  /** How often they have been dialled in vain, if the status says. */
  failuresOf?: (resource: T) => number;
  answers: (target: SshTarget) => Promise<boolean>;
  onReturn: (resource: T, hosts: SshTarget[]) => Promise<void> | void;
}

// With a probe and an inspection on top, a site that returns is noticed within five minutes.
const BACKOFF = { firstMs: 1_000, longestMs: 4 * 60_000, factor: 1.5, jitter: 0.2 };

/** The leader probes the SSH ports of offline hosts, so that their workflows need not poll. */
export function probeOfflineHosts<T extends KubeObject>(
  controller: Controller,
  resources: Watch<T>,
  { silentHostsOf, failuresOf, answers, onReturn }: ProbeRules<T>,
): void {
  const probeLoops = new Map<string, AbortController>();
  let term = AbortSignal.abort();

  async function probeUntil(signal: AbortSignal, first: T): Promise<void> {
    for (let round = failuresOf?.(first) ?? 0; !signal.aborted; round++) {
      const pause = backoffMs(round + 1, BACKOFF);
      // The next round makes up for one that fails.
      await sleep(pause, undefined, { signal, ref: false })
        .then(() => probe(resources.get(first.metadata) ?? first))
        .catch(() => undefined);
    }
  }

  async function probe(resource: T): Promise<void> {
    const hosts = silentHostsOf(resource);
    const answered = await Promise.all(hosts.map(answers));
    const back = hosts.filter((_host, index) => answered[index]);
    if (back.length) await onReturn(resource, back);
  }

  function follow(key: string, resource: T | undefined): void {
    if (!resource || term.aborted || silentHostsOf(resource).length === 0) {
      probeLoops.get(key)?.abort();
      probeLoops.delete(key);
    } else if (!probeLoops.has(key)) {
      const loop = new AbortController();
      probeLoops.set(key, loop);
      void probeUntil(loop.signal, resource);
    }
  }

  resources.onChange(({ object, current }) => follow(keyOf(object.metadata), current));
  controller.whileLeading((signal) => {
    term = signal;
    signal.addEventListener('abort', () => [...probeLoops.keys()].forEach((key) => follow(key, undefined)));
    for (const resource of resources.list()) follow(keyOf(resource.metadata), resource);
    return Promise.resolve();
  });
}
