import { readFileSync } from 'node:fs';
import { readManifests } from '../../dist/domain/manifests/index.js';
import { CONFIG_MAPS, NAMESPACES, SECRETS } from '../../dist/domain/resource/builtin.js';
import { VM_HOSTS } from '../../dist/domain/vino/host-objects.js';
import { VINOES } from '../../dist/domain/vino/schema.js';
import { StandInNodes } from '../../dist/lab/vino/stand-in-nodes.js';
import { countWrites } from '../../dist/lab/request-counts.js';
import { Installation } from '../installation.js';
import { range, seconds, showSeconds, sized } from '../timing.js';

const HOSTS = sized(50, 2);
const VMS = sized(10, 2);
const namespace = 'vino-system';
const ref = { namespace, name: 'bench' };

/** Makes what the example needs, and gives its spec at the benchmark's size. */
async function enlargeExample(api, nodes) {
  const example = readManifests('vino.yaml', readFileSync(new URL('../../examples/vino.yaml', import.meta.url)));
  const [secret, { spec }] = example.manifests.map(({ object }) => object);
  const template = 'spec: { template: { spec: { containers: [{ name: vino-builder, image: builder.invalid }] } } }';
  await api.create(NAMESPACES, { metadata: { name: namespace } });
  await api.create(CONFIG_MAPS, { metadata: { namespace, name: 'vino-daemonset-template' }, data: { template } });
  await api.create(SECRETS, { ...secret, metadata: { ...secret.metadata, namespace } });
  for (const index of range(HOSTS)) await nodes.add(`host-${index}`, spec.nodeSelector.matchLabels);
  Object.assign(spec.networks[0], {
    subnet: '10.0.0.0/16',
    staticAllocationStart: '10.0.0.10',
    staticAllocationStop: '10.0.63.255',
    dhcpAllocationStart: '10.0.64.0',
    dhcpAllocationStop: '10.0.79.255',
  });
  return { ...spec, nodes: [{ ...spec.nodes[1], count: VMS }] };
}

async function converge(m, nodes) {
  const spec = await enlargeExample(m.api, nodes);
  const ours = await seconds(() =>
    Promise.all([m.reaches(VINOES, ref, 'Ready'), m.api.create(VINOES, { metadata: ref, spec })]),
  );
  const made = (await m.api.list(VM_HOSTS, { namespace, metadataOnly: true })).length;
  await m.rests(VINOES, ref);

  const before = await countWrites(m.api);
  await m.workflows.wake({ kind: VINOES.kind, ...ref }, { cause: 'The benchmark asks again' });
  await m.rests(VINOES, ref);
  const writes = (await countWrites(m.api)) - before;
  return [
    {
      work: `A Vino of ${made} VMs on ${HOSTS} hosts`,
      ours: showSeconds(ours),
      aim: 'a minute',
      isReached: ours <= 60,
    },
    { work: 'Writes when it converges again', ours: String(writes), aim: 'none', isReached: writes === 0 },
  ];
}

export function measure() {
  return Installation.use((m) => {
    const nodes = new StandInNodes(m.api, namespace);
    return converge(m, nodes).finally(() => nodes.stop());
  });
}
