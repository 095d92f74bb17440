import type { KubeApi } from '../../activities/kubernetes/api.js';

/** How many writes the API server has taken to what a Vino's worker writes, whether or not they changed anything. */
export async function writeCount(api: KubeApi): Promise<number> {
  const metrics = await api.transport.text({ method: 'GET', path: '/metrics' });
  const counters = metrics
    .split('\n')
    .filter((line) => line.startsWith('apiserver_request_total{') && /verb="(POST|PUT|PATCH|APPLY|DELETE)"/.test(line))
    .filter((line) => /resource="(vinoes|ippools|baremetalhosts|secrets|nodes|daemonsets)"/.test(line))
    .filter((line) => !/resource="daemonsets".*subresource="status"/.test(line));
  return counters.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}
