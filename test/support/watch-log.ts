import { Watch } from '../../adapters/kubernetes/watch.js';

/** Records every change to a type from now on, so that a test can check a rule at each moment and not only at the end. */
export async function recordChanges(api, type, options = {}, onChange = () => undefined) {
  const stop = new AbortController();
  const watch = new Watch(api, type, options);
  const changes = [];
  const running = watch.run({ signal: stop.signal, timeoutMs: 60_000, onError: () => undefined });
  await watch.synced;
  watch.onChange((change) => {
    changes.push(change);
    onChange(change, watch);
  });
  return {
    changes,
    watch,
    created: () => changes.filter(({ previous }) => !previous).map(({ object }) => object),
    stop: () => (stop.abort(), running),
  };
}
