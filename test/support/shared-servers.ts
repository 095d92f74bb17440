import { KubeApi } from '../../adapters/kubernetes/api.js';
import { loadKubeconfig } from '../../adapters/kubernetes/kubeconfig.js';
import { NAMESPACES } from '../../domain/resource/builtin.js';

/**
 * The run's one API server and Temporal, with our CRDs and no controllers, and a namespace that no other file may name.
 * Other files use them at the same time. So start no worker on them, since it would act on every namespace.
 * Gives `{ api, kubeconfig, temporalAddress }`, filled in before the first test.
 */
export function useSharedServers(namespace) {
  const servers = {};
  beforeAll(async () => {
    const response = await fetch(process.env.METALFLOW_SHARED_SERVERS);
    if (!response.ok) throw new Error(await response.text());
    Object.assign(servers, await response.json());
    servers.api = new KubeApi(loadKubeconfig({ kubeconfig: servers.kubeconfig }));
    await servers.api.create(NAMESPACES, { metadata: { name: namespace } });
  }, 400_000);
  afterAll(() => servers.api?.close());
  return servers;
}
