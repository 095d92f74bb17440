import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KubeApi } from '../../adapters/kubernetes/api.js';
import { loadKubeconfig } from '../../adapters/kubernetes/kubeconfig.js';
import { NAMESPACES } from '../../domain/resource/builtin.js';

/** scripts/run/shared-servers.js answers. */
async function askForServers(action, ...args) {
  const url = `${process.env.METALFLOW_SHARED_SERVERS}/${action}`;
  const response = await fetch(url, { method: 'POST', body: JSON.stringify(args) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** An empty stack with our CRDs, which no other file uses until `stop`. Of its servers, only Temporal can be killed. */
export async function borrowStack() {
  const { id, ...addresses } = await askForServers('borrow');
  const folder = mkdtempSync(join(tmpdir(), 'metalflow-test-'));
  return {
    ...addresses,
    folder,
    restartTemporal: (options) => askForServers('restartTemporal', id, options),
    async stop() {
      await askForServers('giveBack', id);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/**
 * The run's one API server and Temporal, with our CRDs and no controllers, and a namespace that no other file may name.
 * Other files use them at the same time. So start no worker on them, since it would act on every namespace.
 * Gives `{ api, kubeconfig, temporalAddress }`, filled in before the first test.
 */
export function useSharedServers(namespace) {
  const servers = {};
  beforeAll(async () => {
    Object.assign(servers, await askForServers('share'));
    servers.api = new KubeApi(loadKubeconfig({ kubeconfig: servers.kubeconfig }));
    await servers.api.create(NAMESPACES, { metadata: { name: namespace } });
  }, 400_000);
  afterAll(() => servers.api?.close());
  return servers;
}
