import type { Entry } from '../ipam/holders.js';
import type { Allocator } from '../ipam/allocator.js';
import type { Secret } from '../resource/builtin.js';
import { keyOf, type KubeObject } from '../resource/object.js';
import { listSome } from '../resource/text.js';
import { bmhOfKey, entriesInUse, vmsOn } from './addresses.js';
import type { VinoFacts } from './facts.js';
import type { HostClaim } from './host-claim.js';
import { isInUse, type VmHost } from './host-objects.js';
import { bmhName, bmhOfSecret, couldName, isMarkedFor, markOf } from './names.js';
import type { VinoObstacle } from './outcome.js';

/** What can go now. Each kind waits for the one before it, since Metal3 needs the BMC and its login to let a host go. */
export interface Surplus {
  hosts: VmHost[];
  secrets: Secret[];
  nodes: string[];
  /** No BareMetalHost of this Vino is left. */
  isEmpty: boolean;
  entries: Entry[];
  obstacles: VinoObstacle[];
}

export interface HostMembership {
  claims: ReadonlyMap<string, HostClaim>;
  /** The hosts that stay. */
  members: ReadonlySet<string>;
  /** Those of them on which nothing is left to write or wait for. */
  settled: ReadonlySet<string>;
}

export function findSurplus(
  facts: VinoFacts,
  allocator: Allocator,
  { claims, members, settled }: HostMembership,
): Surplus {
  const { name, vino } = facts;
  const holdings = allocator.holdingsOf(keyOf(name));
  const wanted = new Map(vino ? [...members].flatMap((host) => vmsOn(vino, host).map(({ bmh }) => [bmh, host])) : []);
  const hostOf = new Map<string | undefined, string>([
    ...holdings.map(({ entry, host }) => [bmhOfKey(entry.allocatedTo), host] as const),
    ...[...claims].flatMap(([host, { vms = [] }]) => vms.map((vm) => [bmhName(name, host, vm), host] as const)),
    ...wanted,
  ]);
  // Labels get copied along with a manifest, so they alone do not make an object ours to delete.
  const isOurs = (object: KubeObject, bmh: string): boolean =>
    markOf(object.metadata.labels) ? isMarkedFor(name, object) && couldName(name, bmh) : hostOf.has(bmh);

  const ours = [...facts.bareMetalHosts.values()].filter((host) => isOurs(host, host.metadata.name));
  const present = new Map(ours.map((host) => [host.metadata.name, host]));
  const unwanted = ours.filter(({ metadata }) => !wanted.has(metadata.name));
  const inUse = unwanted.filter((host) => isInUse(host) && !host.metadata.deletionTimestamp);
  const going = unwanted.filter((host) => !inUse.includes(host));
  const nodesOf = (hosts: VmHost[]): Set<string | undefined> =>
    new Set(hosts.map(({ metadata }) => hostOf.get(metadata.name)));
  const [occupied, emptying, serving] = [nodesOf(ours), nodesOf(going), nodesOf(ours.filter(isInUse))];

  const secrets = [...facts.secrets.values()].filter((secret) => {
    const bmh = bmhOfSecret(secret.metadata.name);
    return bmh && isOurs(secret, bmh) && !wanted.has(bmh) && !present.has(bmh) && !secret.metadata.deletionTimestamp;
  });
  const withSecrets = new Set(secrets.map(({ metadata }) => bmhOfSecret(metadata.name)));
  const nodes = [...claims.keys()].filter((host) => !members.has(host) && !occupied.has(host));

  const needed = new Set(vino ? [...settled].flatMap((host) => entriesInUse(allocator, vino, host)) : []);
  const canRelease = (entry: Entry, host: string): boolean => {
    const bmh = bmhOfKey(entry.allocatedTo);
    if (!members.has(host) && (emptying.has(host) || nodes.includes(host))) return false;
    if (bmh && !wanted.has(bmh)) return !present.has(bmh) && !withSecrets.has(bmh);
    if (!members.has(host)) return !occupied.has(host);
    // Left over from an interface or a network that was dropped. A provisioned VM may still be using it.
    const published = bmh && present.get(bmh);
    return settled.has(host) && !needed.has(entry) && !(published ? isInUse(published) : serving.has(host));
  };

  const wait = (reason: string, hosts: VmHost[], message: (names: string) => string): VinoObstacle[] => {
    const names = listSome(hosts.map(({ metadata }) => metadata.name));
    return names ? [{ stage: 'BMHReady', remedy: 'wait', reason, message: message(names) }] : [];
  };
  return {
    hosts: going.filter(({ metadata }) => !metadata.deletionTimestamp),
    secrets,
    nodes,
    isEmpty: ours.length === 0,
    entries: holdings.filter(({ entry, host }) => canRelease(entry, host)).map(({ entry }) => entry),
    obstacles: [
      ...wait(
        'HostInUse',
        inUse,
        (names) =>
          `BareMetalHost ${names} is no longer wanted but is in use. Deprovision it, so that consumerRef and image are unset.`,
      ),
      ...wait('WaitingForDeletion', going, (names) => `Waiting for Metal3 to let BareMetalHost ${names} go.`),
    ],
  };
}
