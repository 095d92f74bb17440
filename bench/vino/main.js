// Times one Vino from creation to Ready, with stand-in nodes. Usage, after `npm run build`: node main.js [HOSTS] [VMS]
import { readFileSync } from 'node:fs';
import { availableParallelism, loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { KubeApi } from '../../dist/activities/kubernetes/api.js';
import { loadKubeconfig } from '../../dist/activities/kubernetes/kubeconfig.js';
import { connectTemporal } from '../../dist/activities/temporal/connection.js';
import { readInstallation, ResourceWorkflows } from '../../dist/activities/temporal/resource-workflows.js';
import { crdsFor } from '../../dist/domain/kinds.js';
import { readManifests } from '../../dist/domain/manifests/index.js';
import { CONFIG_MAPS, NAMESPACES, SECRETS } from '../../dist/domain/resource/builtin.js';
import { stateOf } from '../../dist/domain/resource/status.js';
import { VM_HOSTS } from '../../dist/domain/vino/host-objects.js';
import { VINOES } from '../../dist/domain/vino/schema.js';
import { freePort } from '../../dist/lab/stack/ports.js';
import { Service } from '../../dist/lab/stack/service.js';
import { startStack } from '../../dist/lab/stack/stack.js';
import { StandInNodes } from '../../dist/lab/vino/stand-in-nodes.js';
import { writeCount } from '../../dist/lab/vino/write-count.js';

const [hosts = 50, vms = 10] = process.argv.slice(2).map(Number);
const namespace = 'vino-system';
const ref = { kind: 'Vino', namespace, name: 'bench' };
const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

async function startWorker({ kubeconfig, temporalAddress, folder }) {
  const port = String(await freePort());
  const flags = ['--health-address', '127.0.0.1', '--health-port', port];
  const worker = new Service({
    name: 'worker',
    folder,
    command: [process.execPath, inProject('dist/client/cli/main.js'), 'worker', ...flags],
    env: { PATH: process.env.PATH, HOME: folder, KUBECONFIG: kubeconfig, TEMPORAL_ADDRESS: temporalAddress },
    isReady: async () => (await fetch(`http://127.0.0.1:${port}/readyz`)).ok,
  });
  await worker.start();
  return worker;
}

/** Makes what the example needs, and gives its spec at the size asked for. */
async function prepare(api, nodes) {
  const example = readManifests('vino.yaml', readFileSync(inProject('examples/vino.yaml')));
  const [secret, { spec }] = example.manifests.map(({ object }) => object);
  const template = 'spec: { template: { spec: { containers: [{ name: vino-builder, image: builder.invalid }] } } }';
  await api.create(NAMESPACES, { metadata: { name: namespace } });
  await api.create(CONFIG_MAPS, { metadata: { namespace, name: 'vino-daemonset-template' }, data: { template } });
  await api.create(SECRETS, { ...secret, metadata: { ...secret.metadata, namespace } });
  for (let i = 0; i < hosts; i++) await nodes.add(`host-${i}`, spec.nodeSelector.matchLabels);
  Object.assign(spec.networks[0], {
    subnet: '10.0.0.0/16',
    staticAllocationStart: '10.0.0.10',
    staticAllocationStop: '10.0.63.255',
    dhcpAllocationStart: '10.0.64.0',
    dhcpAllocationStop: '10.0.79.255',
  });
  return { ...spec, nodes: [{ ...spec.nodes[1], count: vms }] };
}

async function secondsFor(work) {
  const start = performance.now();
  await work();
  return ((performance.now() - start) / 1000).toFixed(1);
}

const stack = await startStack({ crds: crdsFor({ metal3: true }) });
const api = new KubeApi(loadKubeconfig({ kubeconfig: stack.kubeconfig }));
const temporal = await connectTemporal(
  { namespace: 'default', connection: { address: stack.temporalAddress } },
  60_000,
);
const workflows = new ResourceWorkflows(temporal, await readInstallation(api));
const workflowEnds = () => temporal.workflow.getHandle(workflows.idOf(ref)).result();
const worker = await startWorker(stack);
const nodes = new StandInNodes(api, namespace);
const spec = await prepare(api, nodes);

const first = await secondsFor(async () => {
  await api.create(VINOES, { metadata: { namespace, name: ref.name }, spec });
  for (let state; state?.phase !== 'Ready'; state = stateOf(await api.get(VINOES, ref))) {
    if (state?.phase === 'Stalled') throw new Error(state.message);
    await sleep(100);
  }
});
const made = (await api.list(VM_HOSTS, { namespace, metadataOnly: true })).length;
console.log(`${hosts} hosts with ${vms} VMs each: Ready in ${first} s, with ${made} BareMetalHosts.`);

await workflowEnds();
const writes = await writeCount(api);
const again = await secondsFor(() => workflows.wake(ref, { cause: 'The benchmark asks again' }).then(workflowEnds));
console.log(`Converging again took ${again} s and made ${(await writeCount(api)) - writes} writes.`);
console.log(`Load average ${loadavg()[0].toFixed(1)} on ${availableParallelism()} cores.`);

await nodes.stop();
await worker.kill();
api.close();
await temporal.connection.close();
await stack.stop();
