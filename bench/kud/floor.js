// The floor of a row: the writes that the worker made for one cluster, made again directly, with no read between them.
import { Watch } from '../../dist/adapters/kubernetes/watch.js';
import { BARE_METAL_HOSTS } from '../../dist/domain/hosts/bare-metal-host.js';
import { HOST_RECORDS } from '../../dist/domain/hosts/host-record.js';
import { outcomeOf } from '../../dist/domain/kud/job.js';
import { PROVISIONINGS } from '../../dist/domain/provisioning/schema.js';
import { CONFIG_MAPS, EVENTS, JOBS, SECRETS } from '../../dist/domain/resource/builtin.js';

const TYPES = [PROVISIONINGS, HOST_RECORDS, BARE_METAL_HOSTS, CONFIG_MAPS, SECRETS, JOBS, EVENTS];

function writeOf(type, { metadata, spec, status, ...rest }, previous) {
  const { namespace, name, labels, annotations, ownerReferences, finalizers } = metadata;
  const body = { ...rest, metadata: { namespace, name, labels, annotations, ownerReferences, finalizers }, spec };
  if (!previous) {
    // The server adds these to a Job by itself.
    if (type === JOBS) body.spec = { ...spec, selector: undefined, template: { spec: spec.template.spec } };
    return { type, body, isNew: true };
  }
  if (JSON.stringify(status) === JSON.stringify(previous.status)) return { type, body };
  return { type, body: { metadata: { namespace, name }, status }, subresource: 'status' };
}

/** Takes one cluster from creation to Ready, and gives the writes on its way. `endJob` ends its installer. */
export async function recordWrites({ api }, cluster, endJob) {
  const [stop, changes] = [new AbortController(), []];
  for (const type of TYPES) {
    const watch = new Watch(api, type);
    void watch.run({ signal: stop.signal, timeoutMs: 600_000, onError: () => {} });
    await watch.synced;
    watch.onChange(({ current, previous }) => current && changes.push({ type, current, previous }));
  }
  await cluster.create();
  await cluster.reaches('Installing');
  await endJob();
  await cluster.reaches('Ready');
  await cluster.rests();
  stop.abort();

  changes.sort((a, b) => a.current.metadata.resourceVersion - b.current.metadata.resourceVersion);
  const between = (from, to) =>
    changes
      .slice(from, to)
      .filter(({ type, current, previous }) =>
        type === EVENTS ? current.source.component === 'metalflow' : type !== JOBS || !previous,
      )
      .map(({ type, current, previous }) => writeOf(type, current, previous));
  const job = changes.findIndex(({ type }) => type === JOBS);
  const end = changes.findIndex(({ type, current }) => type === JOBS && outcomeOf(current));
  const addresses = changes.findLastIndex(({ type }) => type === CONFIG_MAPS);
  const model = { name: cluster.name, uid: changes[0].current.metadata.uid };
  return { model, toJob: between(0, job + 1), toAddresses: between(end, addresses + 1) };
}

/** One after the other, for another cluster whose hosts exist. The worker must be stopped. */
export async function writeDirectly({ api }, model, writes, cluster) {
  for (const { type, body, isNew, subresource } of writes) {
    const own = JSON.parse(
      JSON.stringify(body).replaceAll(model.name, cluster.name).replaceAll(model.uid, cluster.uid),
    );
    const written = await (isNew ? api.create(type, own) : api.patch(type, own.metadata, own, subresource));
    cluster.uid ??= written.metadata.uid;
  }
}
