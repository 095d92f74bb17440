import type { KubeApi } from '../adapters/kubernetes/api.js';

/** By the API server's own counter: the requests so far whose labels match every pattern. */
export async function countRequests(api: KubeApi, ...patterns: RegExp[]): Promise<number> {
  const lines = (await api.transport.text({ method: 'GET', path: '/metrics' })).split('\n');
  return lines
    .filter((line) => line.startsWith('apiserver_request_total{') && patterns.every((pattern) => pattern.test(line)))
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

/** The writes of the sort that a worker makes, whether or not they changed anything. */
export function countWrites(api: KubeApi): Promise<number> {
  return countRequests(
    api,
    /verb="(POST|PUT|PATCH|APPLY|DELETE)"/,
    /resource="(provisionings|vinoes|ippools|hostrecords|baremetalhosts|configmaps|secrets|nodes)"|resource="(jobs|daemonsets)".*subresource=""/,
  );
}
