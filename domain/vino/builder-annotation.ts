import { parseYaml } from '../manifests/yaml.js';
import { z } from '../resource/zod.js';
import type { HostPlan } from './host-plan.js';
import type { VinoSpec } from './schema.js';

/** A list of text, where an empty entry stays. The other lists hold structs, which lose their empty fields. */
const TEXT_LIST = 'dns_servers';

const PLAIN = /^[\w/$][\w./:@+=$,-]*(?<!:)$/;
// What YAML 1.1, which the builder reads, or YAML 1.2 takes for something other than text. A MAC can be base 60.
const NOT_TEXT = [
  /^(y|n|yes|no|on|off|true|false|null)$/i,
  /^(0[box][\da-f_]*|[\d_]*(\.[\d_]*)?(e[-+]?\d+)?)$/i,
  /^\d[\d_]*(:[0-5]?\d)+(\.[\d_]*)?$/,
  /^\d{4}-\d\d?-\d\d?(T.*)?$/i,
];

/** What the builder on a host is to create. The layout is that of Go's emitter, so an adopted host sees no change. */
export function builderAnnotation(spec: VinoSpec, { networks, vms }: HostPlan, hostCount: number): string {
  const { configuration = {}, pxeBootImageHost, pxeBootImageHostPort } = spec;
  const domains = vms.map((vm) => vm.domain);
  const values = withoutEmpty({ domains, networks, nodeCount: hostCount, pxeBootImageHost, pxeBootImageHostPort });
  return `${mapLines({ ...values, configuration: withoutEmpty(configuration) }).join('\n')}\n`;
}

const listedDomains = z.object({ domains: z.array(z.object({ name: z.string() })) });

export function vmsInAnnotation(annotation: string): string[] {
  try {
    return listedDomains.parse(parseYaml(annotation)).domains.map(({ name }) => name);
  } catch {
    return [];
  }
}

function isEmpty(value: unknown): boolean {
  return !value || (typeof value === 'object' && Object.keys(value).length === 0);
}

function withoutEmpty(fields: object): object {
  const kept = Object.entries(fields).filter(([, value]) => !isEmpty(value));
  return Object.fromEntries(
    kept.map(([key, value]): [string, unknown] => [
      key,
      Array.isArray(value) && key !== TEXT_LIST ? value.map(withoutEmpty) : value,
    ]),
  );
}

function mapLines(map: object): string[] {
  const entries = Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1));
  return entries.flatMap(([key, value]: [string, unknown]) => {
    if (!isNested(value)) return `${scalar(key)}: ${scalar(value)}`;
    const lines = Array.isArray(value) ? value.flatMap(itemLines) : mapLines(value).map((line) => `  ${line}`);
    return [`${scalar(key)}:`, ...lines];
  });
}

function itemLines(item: unknown): string[] {
  const lines = isNested(item) ? mapLines(item) : [scalar(item)];
  return lines.map((line, index) => (index === 0 ? '- ' : '  ') + line);
}

function isNested(value: unknown): value is object {
  return typeof value === 'object' && !isEmpty(value);
}

function scalar(value: unknown): string {
  if (typeof value === 'string' && PLAIN.test(value) && !NOT_TEXT.some((pattern) => pattern.test(value))) return value;
  // JSON is YAML, except that YAML 1.1 forbids these characters or breaks lines at them.
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value).replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, escape);
}
