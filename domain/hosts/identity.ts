import { hostAndPort } from '../network/address.js';
import { fitName, objectNameFor } from '../resource/names.js';
import { keyOf } from '../resource/object.js';
import type { HostObject } from './host-record.js';

/** All that we know to tell one machine from another, strongest first. */
export interface HostIdentity {
  host?: HostObject;
  mac?: string;
  endpoint?: string;
}

interface Route {
  port: number;
  bastion?: { address: string; port: number };
}

/** Sites reuse addresses, so an address means a machine only together with the way there. */
export function endpointOf(address: string, { port, bastion }: Route): string {
  const target = hostAndPort(address, port);
  return bastion ? `${hostAndPort(bastion.address, bastion.port)}/${target}` : target;
}

export function describeHost(host: HostObject): string {
  return `${host.kind} ${keyOf(host)}`;
}

const RECORD_PREFIXES = { BareMetalHost: 'bmh', Machine: 'machine', VirtletVM: 'vm' };

/** The name of a machine's HostRecord. A namespace holds no dot, so two machines never share a name. */
export function recordNameOf({ host, mac, endpoint = '' }: HostIdentity): string {
  if (host) return fitName([RECORD_PREFIXES[host.kind], host.namespace, host.name].filter(Boolean).join('.'));
  return mac ? `mac.${mac.replaceAll(':', '-')}` : objectNameFor(`address:${endpoint}`);
}

/** Keys that two descriptions of one machine may share. */
export function identityKeys({ host, mac, endpoint }: HostIdentity): string[] {
  return [host && describeHost(host), mac, endpoint].filter((key) => key !== undefined);
}

/** Errs towards "the same": that costs a wait, and the opposite mistake would install over another cluster. */
export function mayBeSameMachine(a: HostIdentity, b: HostIdentity): boolean {
  if (a.host && b.host) return describeHost(a.host) === describeHost(b.host);
  const keys = identityKeys(b);
  return identityKeys(a).some((key) => keys.includes(key));
}

/** An `image` names one installation of a machine's OS. Losing sight of it is no sign of a new one. */
export function wasReimaged(before: string | undefined, now: string | undefined): boolean {
  return now !== undefined && now !== before;
}
