import { setTimeout as sleep } from 'node:timers/promises';

/** Asks each second, at every node as a load balancer would, and once more before it counts a failure. */
export function watchService(hosts, port) {
  const failures = [];
  let isWatching = true;
  const ask = () =>
    Promise.any(
      hosts.map(({ address }) =>
        fetch(`http://${address}:${port}`, { signal: AbortSignal.timeout(5000) }).then((answer) => answer.text()),
      ),
    );
  const ended = (async () => {
    for (; isWatching; await sleep(1000))
      await ask()
        .catch(ask)
        .catch(() => failures.push(new Date().toISOString()));
  })();
  return async () => ((isWatching = false), await ended, failures);
}
