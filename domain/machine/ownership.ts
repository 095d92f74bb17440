import type { Instance } from './instance.js';

export const UID_TAG = 'metalflow/machine-uid';
const CLUSTER_TAG_PREFIX = 'kubernetes.io/cluster/';

export type Tags = Record<string, string>;

/** The Machine, as its instance's tags name it. */
export interface Owner {
  name: string;
  uid: string;
  /** Missing once someone has removed the cluster label. */
  clusterId?: string;
}

/** The tags that find an instance made by another controller. */
export function nameTags({ name, clusterId }: Owner): Tags {
  return { ...(clusterId && { [CLUSTER_TAG_PREFIX + clusterId]: 'owned' }), Name: name };
}

function maintainedTags(owner: Owner): Tags {
  return { ...nameTags(owner), 'kubernetes-sigs/cluster-api': 'cluster-api-provider-alibaba', [UID_TAG]: owner.uid };
}

/** The user's tags and then ours, which they cannot override. The first of a repeated key wins. */
export function tagsForCreate(owner: Owner, userTags: { key: string; value: string }[]): [string, string][] {
  const ours: Tags = { ...maintainedTags(owner), 'sigs.k8s.io/cloud-provider-alibaba/origin': 'ocp', GISV: 'ocp' };
  const theirs = firstOfEachKey(userTags).filter(
    ([key]) => !Object.hasOwn(ours, key) && !key.startsWith(CLUSTER_TAG_PREFIX),
  );
  return [...theirs, ...Object.entries(ours)];
}

export function firstOfEachKey(tags: { key: string; value: string }[]): [string, string][] {
  return tags
    .filter(({ key }, index) => tags.findIndex((tag) => tag.key === key) === index)
    .map(({ key, value }) => [key, value]);
}

export function tagsToRestore(owner: Owner, instance: Instance): Tags {
  return Object.fromEntries(
    Object.entries(maintainedTags(owner)).filter(([key, value]) => instance.tags[key] !== value),
  );
}

/**
 * How the Machine came to know of an instance: `proven` if it has created or adopted it before, `named` if its
 * provider ID or status merely says so, `found` if a search by tags gave it.
 */
type OwnershipEvidence = 'proven' | 'named' | 'found';

export function owns(owner: Owner, instance: Instance, evidence: OwnershipEvidence): boolean {
  const uid = instance.tags[UID_TAG];
  if (uid) return uid === owner.uid;
  if (evidence === 'proven') return true;
  const inCluster = owner.clusterId !== undefined && instance.tags[CLUSTER_TAG_PREFIX + owner.clusterId] === 'owned';
  return inCluster && (evidence === 'named' || instance.tags.Name === owner.name);
}

/** Best first: Running, then the newest, then by ID, since creation times are only given to the minute. */
export function rankInstances(instances: Instance[]): Instance[] {
  const running = (instance: Instance): number => Number(instance.state === 'Running');
  const created = (instance: Instance): number => Date.parse(instance.createdAt) || 0;
  return instances.toSorted(
    (a, b) => running(b) - running(a) || created(b) - created(a) || (a.instanceId < b.instanceId ? -1 : 1),
  );
}
