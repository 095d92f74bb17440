import { dashed, parseHostMac, type Mac } from '../network/mac.js';
import type { ConfigMap, Secret } from '../resource/builtin.js';
import { digestOf } from '../resource/names.js';
import { controllerOf, controllerReference, keyOf, type KubeObject, type ObjectMeta } from '../resource/object.js';
import { stalled, type Problem } from '../resource/problem.js';
import { addressConfigMapName, macConfigMapName, ROLE_PREFIXES, type Cluster } from './cluster.js';
import { PROVISIONINGS } from './schema.js';

const MAC_LISTING_LABEL = { 'configmap-type': 'mac-address' };

/** The name, labels and owner of an object that we make for a cluster. */
export function metadataFor(
  { revision, labels }: Cluster,
  name: string,
  extraLabels: Record<string, string> = {},
): ObjectMeta {
  const ownerReferences = [controllerReference(PROVISIONINGS, revision)];
  return { namespace: revision.namespace, name, labels: { ...labels, ...extraLabels }, ownerReferences };
}

export function macConfigMap(cluster: Cluster): ConfigMap {
  const entries = cluster.nodes.flatMap(({ name, roles, mac }) =>
    mac ? [[dashed(mac as Mac), ROLE_PREFIXES[roles.includes('master') ? 'master' : 'worker'] + name] as const] : [],
  );
  return {
    metadata: metadataFor(cluster, macConfigMapName(cluster.name), MAC_LISTING_LABEL),
    data: Object.fromEntries(entries),
  };
}

/** The MACs in a `<cluster>-mac-addresses` ConfigMap, ours or the BPA operator's. */
export function listedMacs({ metadata, data = {} }: ConfigMap): Mac[] {
  if (!metadata.name.endsWith(macConfigMapName(''))) return [];
  return Object.keys(data).flatMap((key) => parseHostMac(key) ?? []);
}

export function addressConfigMap(cluster: Cluster): ConfigMap {
  const entries = cluster.nodes.flatMap(({ name, roles, address }) =>
    roles.map((role) => [ROLE_PREFIXES[role] + name, address] as const),
  );
  return { metadata: metadataFor(cluster, addressConfigMapName(cluster.name)), data: Object.fromEntries(entries) };
}

/** The published addresses with those of `joined` added and those of `removed` taken out. The others stay as they are. */
export function amendedAddresses(
  stored: ConfigMap | undefined,
  cluster: Cluster,
  { joined, removed }: Record<'joined' | 'removed', string[]>,
): ConfigMap {
  const entriesOf = (nodes: Cluster['nodes'], records: string[]): Record<string, string> => {
    const wanted = new Set(records);
    return addressConfigMap({ ...cluster, nodes: nodes.filter(({ record }) => wanted.has(record)) }).data ?? {};
  };
  const gone = entriesOf(cluster.leaving, removed);
  const kept = Object.entries(stored?.data ?? {}).filter(([key, address]) => gone[key] !== address);
  return { ...addressConfigMap(cluster), data: { ...Object.fromEntries(kept), ...entriesOf(cluster.nodes, joined) } };
}

export function isControlledBy(object: KubeObject, uid: string | undefined): boolean {
  return uid !== undefined && controllerOf(object)?.uid === uid;
}

/** Whether `stored` has the owner, labels and annotations of `wanted`. It may have more. */
export function hasMetadata(stored: KubeObject, { metadata }: KubeObject): boolean {
  const holds = (field: 'labels' | 'annotations'): boolean =>
    Object.entries(metadata[field] ?? {}).every(([key, value]) => stored.metadata[field]?.[key] === value);
  return isControlledBy(stored, metadata.ownerReferences?.[0]?.uid) && holds('labels') && holds('annotations');
}

export function matchesContent<T extends ConfigMap | Secret>(stored: T | undefined, wanted: T): boolean {
  return (
    stored !== undefined && hasMetadata(stored, wanted) && digestOf(stored.data ?? {}) === digestOf(wanted.data ?? {})
  );
}

/** `wanted` laid over what is stored, keeping what others have added to the metadata. */
export function laidOver<T extends KubeObject>(stored: T | undefined, wanted: T): T {
  if (!stored) return wanted;
  const { labels, annotations, ownerReferences = [] } = wanted.metadata;
  const otherOwners = stored.metadata.ownerReferences?.filter(({ uid }) => uid !== ownerReferences[0]?.uid) ?? [];
  const metadata = {
    ...stored.metadata,
    labels: { ...stored.metadata.labels, ...labels },
    annotations: { ...stored.metadata.annotations, ...annotations },
    ownerReferences: [...otherOwners, ...ownerReferences],
  };
  return { ...stored, ...wanted, metadata };
}

function isRoleKey(text: string): boolean {
  return Object.values(ROLE_PREFIXES).some((prefix) => text.startsWith(prefix));
}

/** An object with no owner that the BPA operator could have left for this cluster. */
export function isLeftOver(object: KubeObject & Pick<ConfigMap, 'data'>, kind: string, cluster: string): boolean {
  const label = object.metadata.labels?.cluster;
  if (controllerOf(object) || (label !== undefined && label !== cluster)) return false;
  if (kind !== 'ConfigMap') return label === cluster;
  const entries = Object.entries(object.data ?? {});
  return (entries.length > 0 || label === cluster) && entries.every((entry) => entry.some(isRoleKey));
}

/** Keeps us from writing over something else's object of the same name. */
export function refuseForeign(
  object: KubeObject | undefined,
  kind: string,
  cluster: Pick<Cluster, 'name' | 'revision'>,
): Problem | undefined {
  if (!object || isControlledBy(object, cluster.revision.uid) || isLeftOver(object, kind, cluster.name))
    return undefined;
  const owner = controllerOf(object);
  const whose = owner ? `belongs to ${owner.kind} ${owner.name}` : 'was not made for this cluster';
  return stalled(
    'ObjectConflict',
    `${kind} ${keyOf(object.metadata)} ${whose}. Delete it, or give the cluster another name.`,
  );
}
