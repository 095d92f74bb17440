import { fitName } from '../resource/names.js';
import type { KubeObject } from '../resource/object.js';

export const VINO_FINALIZER = 'vino.airshipit.org';
export const NAME_LABEL = 'vino.airshipit.org/cr-name';
export const NAMESPACE_LABEL = 'vino.airshipit.org/cr-namespace';
export const BUILDER_ANNOTATION = 'airshipit.org/vino.network-values';
/** A label, or for an IPv6 address, which is no legal label value, an annotation. */
export const BRIDGE_KEY = 'airshipit.org/vino.nodebridgegw';
export const DEFAULT_RUNTIME_NAMESPACE = 'vino-system';

export interface VinoName {
  namespace: string;
  name: string;
}

const fit = (name: string, limit: number): string => fitName(name, limit, 10);

export function daemonSetName({ namespace, name }: VinoName): string {
  return fit(`${namespace}-${name}`, 253);
}

/** Leaves room for the endings of its Secrets' names. */
export function bmhName({ namespace, name }: VinoName, host: string, vm: string): string {
  return fit(`${namespace}-${name}-${host}-${vm}`, 240);
}

export function secretNames(bmh: string): { networkData: string; credentials: string } {
  return { networkData: `${bmh}-network-data`, credentials: `${bmh}-credentials` };
}

export function bmhOfSecret(secret: string): string | undefined {
  return /^(.+)-(network-data|credentials)$/.exec(secret)?.[1];
}

/** Whether `bmhName` could have given this name, shortened or not. */
export function couldName({ namespace, name }: VinoName, bmh: string): boolean {
  return bmh.startsWith(`${namespace}-${name}-`.slice(0, 200));
}

/** Owner references cannot cross namespaces, so these labels mark what a Vino made. */
export function ownerLabels({ namespace, name }: VinoName): Record<string, string> {
  return { [NAME_LABEL]: fit(name, 63), [NAMESPACE_LABEL]: namespace };
}

export function ownerSelector(vino: VinoName): string {
  return Object.entries(ownerLabels(vino))
    .map(([key, value]) => `${key}=${value}`)
    .join(',');
}

/** `namespace/name` as the labels give it, so with a long name shortened. */
export function markOf(labels: Record<string, string> | undefined): string | undefined {
  return labels?.[NAME_LABEL] === undefined ? undefined : `${labels[NAMESPACE_LABEL]}/${labels[NAME_LABEL]}`;
}

export function isMarkedFor(vino: VinoName, { metadata }: KubeObject): boolean {
  return markOf(metadata.labels) === markOf(ownerLabels(vino));
}

/** The other Vino that these labels name, if they do. */
export function rivalOf(vino: VinoName, labels: Record<string, string> | undefined): string | undefined {
  return markOf(labels) === markOf(ownerLabels(vino)) ? undefined : markOf(labels);
}
