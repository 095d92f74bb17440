import { fileURLToPath } from 'node:url';
import { KubeApi } from '../../dist/activities/kubernetes/api.js';
import { loadKubeconfig } from '../../dist/activities/kubernetes/kubeconfig.js';
import { Watch } from '../../dist/activities/kubernetes/watch.js';
import { crdsFor } from '../../dist/domain/kinds.js';
import { CONFIG_MAPS, NAMESPACES, SECRETS } from '../../dist/domain/resource/builtin.js';
import { secretData } from '../../dist/domain/resource/secret-data.js';
import { stateOf } from '../../dist/domain/resource/status.js';
import { SOFTWARES } from '../../dist/domain/software/schema.js';
import { freePort } from '../../dist/lab/stack/ports.js';
import { Service } from '../../dist/lab/stack/service.js';
import { startStack } from '../../dist/lab/stack/stack.js';

const CLI = fileURLToPath(new URL('../../dist/client/cli/main.js', import.meta.url));

async function startWorker({ folder, kubeconfig, temporalAddress }) {
  const port = String(await freePort());
  const worker = new Service({
    name: 'worker',
    folder,
    command: [process.execPath, CLI, 'worker', '--health-address', '127.0.0.1', '--health-port', port],
    env: { PATH: process.env.PATH, HOME: folder, KUBECONFIG: kubeconfig, TEMPORAL_ADDRESS: temporalAddress },
    isReady: async () => (await fetch(`http://127.0.0.1:${port}/readyz`)).ok,
  });
  await worker.start();
  return worker;
}

/** A stack and a worker. `prepare` gives a function that creates a Software and waits until it is Ready. */
export async function startMetalflow(lab, hosts) {
  const stack = await startStack({ crds: crdsFor({}) });
  const worker = await startWorker(stack);
  const api = new KubeApi(loadKubeconfig({ kubeconfig: stack.kubeconfig }));
  const [softwares, stopping] = [new Watch(api, SOFTWARES), new AbortController()];
  void softwares.run({ signal: stopping.signal, timeoutMs: 60_000, onError: () => {} });
  let runs = 0;

  const untilReady = (namespace) =>
    new Promise((resolve, reject) =>
      softwares.onChange(({ object }) => {
        const state = object.metadata.namespace === namespace ? stateOf(object) : undefined;
        if (state?.phase === 'Ready') resolve();
        if (state?.phase === 'Stalled') reject(new Error(state.message));
      }),
    );

  return {
    // Namespaces share no connections, so each run opens its own, as Ansible does.
    async prepare(workerSoftware) {
      const namespace = `run-${++runs}`;
      const addresses = Object.fromEntries(hosts.map(({ name, address }) => [`WORKER_${name}`, address]));
      const key = secretData({ id_rsa: lab.privateKey });
      await api.create(NAMESPACES, { metadata: { name: namespace } });
      await api.create(SECRETS, { metadata: { namespace, name: 'ssh-key-secret' }, data: key });
      await api.create(CONFIG_MAPS, { metadata: { namespace, name: 'bench-configmap' }, data: addresses });
      const software = { metadata: { namespace, name: 'bench' }, spec: { workerSoftware } };
      return () => Promise.all([untilReady(namespace), api.create(SOFTWARES, software)]);
    },
    async stop() {
      stopping.abort();
      api.close();
      await worker.kill();
      await stack.stop();
    },
  };
}
