import { setTimeout as sleep } from 'node:timers/promises';
import { KubeApi } from '../../adapters/kubernetes/api.js';
import { parseKubeconfig } from '../../adapters/kubernetes/kubeconfig.js';

/** Reads from the API twice a second. As client libraries do, it tries once more after a cut connection. */
export function watchApi(kubeconfig, path = '/api/v1/namespaces/default') {
  const failures = [];
  let answers = 0;
  let isWatching = true;
  const read = () => {
    const api = new KubeApi(parseKubeconfig(kubeconfig));
    return api.transport.text({ method: 'GET', path, timeoutMs: 10_000 }).finally(() => api.close());
  };
  const ended = (async () => {
    for (; isWatching; await sleep(500)) {
      await read()
        .catch(() => sleep(1000).then(read))
        .then(
          () => answers++,
          (error) => failures.push(`${new Date().toISOString()} ${error.message}`),
        );
    }
  })();
  return async () => {
    isWatching = false;
    await ended;
    return { answers, failures };
  };
}
