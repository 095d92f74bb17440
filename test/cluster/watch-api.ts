import { setTimeout as sleep } from 'node:timers/promises';
import { KubeApi } from '../../adapters/kubernetes/api.js';
import { parseKubeconfig } from '../../adapters/kubernetes/kubeconfig.js';
import { NODES } from '../../domain/resource/builtin.js';
import { eventually } from '../support/eventually.js';

const kubeconfigOf = async ({ m, name }) => parseKubeconfig((await m.cli(['kubeconfig', name.name])).stdout);

/** The names of the Nodes, by the way that a user takes. */
export async function nodesThroughKubeconfig(cluster) {
  const api = new KubeApi(await kubeconfigOf(cluster));
  const nodes = await eventually(() => api.list(NODES), cluster.pace).finally(() => api.close());
  return nodes.map(({ metadata }) => metadata.name);
}

/** Reads from the API twice a second. As client libraries do, it tries once more after a cut connection. */
export async function watchApi(cluster, path = '/api/v1/namespaces/default') {
  const kubeconfig = await kubeconfigOf(cluster);
  const failures = [];
  let answers = 0;
  let isWatching = true;
  const read = () => {
    const api = new KubeApi(kubeconfig);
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
