import { redoOnConflict } from '../../adapters/kubernetes/api-error.js';
import { releaseClaims } from '../../activities/provisioning/release-hosts.js';
import { HOST_RECORDS, type HostRecord } from '../../domain/hosts/host-record.js';
import { describeHost, type HostIdentity } from '../../domain/hosts/identity.js';
import { findAddress } from '../../domain/hosts/inventory.js';
import { virtletNics } from '../../domain/hosts/virtlet.js';
import { preferredAddress } from '../../domain/network/address.js';
import { dashed, parseMac } from '../../domain/network/mac.js';
import { describeConsumer, isRetained, recordsOf } from '../../domain/provisioning/hosts/ownership.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { keyOf } from '../../domain/resource/object.js';
import type { Session } from '../resources/session.js';
import { takeSnapshot, type Snapshot } from '../resources/snapshot.js';

export interface HostReport {
  /** The BareMetalHost, Machine or VM, if the host has one. */
  host?: string;
  macs: string[];
  address?: string;
  addressSource?: string;
  /** Metal3's provisioning state. */
  state?: string;
  owner?: string;
  retained: boolean;
  record?: string;
}

interface DiscoveredHost extends Pick<HostReport, 'macs' | 'address' | 'addressSource' | 'state' | 'owner'> {
  identity: HostIdentity;
  image?: string;
}

function discoverHosts({ inventory, virtletPods, leases }: Snapshot): DiscoveredHost[] {
  const bareMetal = inventory.hosts().map((host): DiscoveredHost => {
    const { mac = host.macs[0], ...found } = findAddress(host.macs, host, inventory) ?? {};
    const macs = [...new Set([...(mac ? [mac] : []), ...host.macs])];
    const owner = host.consumer && describeConsumer(host.consumer);
    return {
      identity: { host: host.object, mac },
      macs,
      ...found,
      state: host.state || undefined,
      image: host.image,
      owner,
    };
  });
  const vms = virtletPods.flatMap(virtletNics).map(({ mac, addresses }): DiscoveredHost => {
    return {
      identity: { host: { kind: 'VirtletVM', name: dashed(mac) }, mac },
      macs: [mac],
      address: preferredAddress(addresses),
      addressSource: 'pod',
    };
  });
  const leasedOnly = leases.filter(({ mac }) => inventory.hostsWithMac(mac).length === 0);
  const leased = leasedOnly.map(({ mac, addresses }): DiscoveredHost => ({
    identity: { mac },
    macs: [mac],
    address: preferredAddress(addresses),
    addressSource: 'lease',
  }));
  return [...bareMetal, ...vms, ...leased];
}

function recordedHost({ spec }: HostRecord): DiscoveredHost {
  const address = spec.endpoint
    ?.split('/')
    .at(-1)
    ?.replace(/:\d+$/, '')
    .replace(/^\[(.*)\]$/, '$1');
  return { identity: spec, macs: spec.mac ? [spec.mac] : [], address, addressSource: 'record' };
}

/** Every machine that any source knows of. */
export async function listHosts(session: Session): Promise<{ hosts: HostReport[]; warnings: string[] }> {
  const snapshot = await takeSnapshot(session, [], true);
  const { claims } = snapshot;
  const report = ({ identity, image, ...seen }: DiscoveredHost, record: HostRecord | undefined): HostReport => {
    const owner =
      record?.spec.owner && claims.provisioningExists(record.spec.owner.uid) ? record.spec.owner : undefined;
    const listing = seen.macs.flatMap(claims.listings)[0];
    return {
      host: identity.host && describeHost(identity.host),
      ...seen,
      owner: owner
        ? `${owner.namespace}/${owner.cluster}/${owner.node}`
        : (seen.owner ?? (listing && `ConfigMap ${keyOf(listing.metadata)}`)),
      retained: !owner && record !== undefined && isRetained(record, image, claims),
      record: record?.metadata.name,
    };
  };
  const seen = discoverHosts(snapshot).map((host) => report(host, recordsOf(host.identity, claims)[0]));
  const listed = new Set(seen.map(({ record }) => record));
  const others = snapshot.records.list().filter(({ metadata }) => !listed.has(metadata.name));
  return {
    hosts: [...seen, ...others.map((record) => report(recordedHost(record), record))],
    warnings: snapshot.warnings,
  };
}

/** Lets selectors pick a retained host again. `name` is its record, its BareMetalHost, a MAC or its address. */
export async function releaseHost(
  session: Session,
  name: string,
  known?: HostReport[],
): Promise<{ record: string; wasRetained: boolean }> {
  const { api } = session;
  const mac = parseMac(name);
  const matches = (known ?? (await listHosts(session)).hosts).filter(({ record, host, macs, address }) => {
    const objectName = host?.split(' ')[1];
    return (
      [record, address, objectName, objectName?.split('/').at(-1)].includes(name) ||
      (mac !== undefined && macs.includes(mac))
    );
  });
  const [match, ...others] = matches;
  if (!match) throw new Error(`There is no host "${name}". \`metalflow hosts\` lists them.`);
  if (others.length)
    throw new Error(
      `"${name}" could mean ${matches.map(({ host, record }) => host ?? record).join(' or ')}. Give NAMESPACE/NAME or the record's name.`,
    );
  const record = match.record ?? name;

  await redoOnConflict(async () => {
    const stored = match.record === undefined ? undefined : await api.get(HOST_RECORDS, { name: record });
    const { owner, retained } = stored?.spec ?? {};
    if (owner && (await api.get(PROVISIONINGS, owner))?.metadata.uid === owner.uid) {
      throw new Error(
        `${name} is node ${owner.node} of Provisioning ${keyOf(owner)}. Remove the node from it, or delete it.`,
      );
    }
    if (owner) await releaseClaims(api, owner.uid, [{ record, retain: false }]);
    else if (stored && retained)
      await api.replace(HOST_RECORDS, { ...stored, spec: { ...stored.spec, retained: undefined } });
  });
  return { record, wasRetained: match.retained };
}
