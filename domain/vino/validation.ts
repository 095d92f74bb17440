import { readNetwork, type IpamNetwork, type NetworkFault } from '../ipam/network.js';
import { sameSpan } from '../ipam/spans.js';
import { labelMap } from '../resource/fields.js';
import { DNS_LABEL, DNS_SUBDOMAIN, isLabelKey } from '../resource/names.js';
import type { KubeObject } from '../resource/object.js';
import { checkSchema, type Checked, type FieldIssue, type FieldPath } from '../resource/validation.js';
import { NAME_LABEL, NAMESPACE_LABEL, type VinoName } from './names.js';
import { vinoSpec, type Network, type NodeSet, type VinoSpec } from './schema.js';

/** A host's annotation must fit in the 256 KiB that Kubernetes allows, and each interface takes some 200 bytes. */
const MOST_VMS_ON_A_HOST = 1000;
const MOST_NETWORKS = 100;

export type Dialect = 'legacy' | 'current';

/** A Vino whose spec has passed every check. */
export interface ValidVino extends VinoName {
  spec: VinoSpec;
  dialect: Dialect;
  networks: { network: Network; ipam: IpamNetwork }[];
}

type Report = (path: FieldPath, message: string) => void;

const LEGACY_RANGE = ['allocationStart', 'allocationStop'] as const;
const STATIC_RANGE = ['staticAllocationStart', 'staticAllocationStop'] as const;
const CURRENT_RANGES = [...STATIC_RANGE, 'dhcpAllocationStart', 'dhcpAllocationStop'] as const;

export function checkVino({ metadata, spec: input }: KubeObject & { spec?: unknown }): Checked<ValidVino> {
  const parsed = checkSchema(vinoSpec, asStored(input), ['spec']);
  if (!parsed.ok) return { ok: false, issues: parsed.issues.map(withoutCredentials) };
  const spec = parsed.value;
  const issues: FieldIssue[] = [];
  const report: Report = (path, message) => issues.push({ path: ['spec', ...path], message });

  if (spec.nodeSelector) checkLabels(spec.nodeSelector.matchLabels, ['nodeSelector', 'matchLabels'], report);
  else report(['nodeSelector'], 'is required; to select every node, write "nodeSelector: {matchLabels: {}}"');
  spec.nodeLabelKeysToCopy?.forEach((key, index) => {
    if (!isLabelKey(key)) report(['nodeLabelKeysToCopy', index], 'must be a label key, such as "example.com/rack"');
  });
  checkReference(spec.daemonSetOptions?.namespacedName, ['daemonSetOptions', 'namespacedName'], report);

  const dialect = spec.networks?.some((network) => LEGACY_RANGE.some((field) => network[field])) ? 'legacy' : 'current';
  const networks = checkNetworks(spec.networks ?? [], dialect, report);
  checkNodeSets(spec, report);

  if (issues.length > 0) return { ok: false, issues };
  return {
    ok: true,
    value: { namespace: metadata.namespace ?? 'default', name: metadata.name, spec, dialect, networks },
  };
}

/** The API server drops each field that is written with no value, so a file must mean the same. */
function asStored(spec: unknown): unknown {
  return JSON.parse(JSON.stringify(spec ?? null), (_key, value: unknown) => value ?? undefined);
}

function withoutCredentials({ path, message }: FieldIssue): FieldIssue {
  return { path, message: path[1] === 'bmcCredentials' ? message.replace(/, not .*/s, '') : message };
}

function checkNetworks(networks: Network[], dialect: Dialect, report: Report): ValidVino['networks'] {
  if (networks.length > MOST_NETWORKS) {
    report(['networks'], `may have at most ${MOST_NETWORKS} entries`);
    return [];
  }
  checkNames(networks, ['networks'], report);
  const [start, stop] = dialect === 'legacy' ? LEGACY_RANGE : STATIC_RANGE;
  const fields: Record<NetworkFault['setting'], keyof Network> = {
    subnet: 'subnet',
    bitStep: 'instanceSubnetBitStep',
    macPrefix: 'macPrefix',
    'static.start': start,
    'static.stop': stop,
    'dhcp.start': 'dhcpAllocationStart',
    'dhcp.stop': 'dhcpAllocationStop',
  };
  const checked: ValidVino['networks'] = [];
  for (const [index, network] of networks.entries()) {
    const mixed = dialect === 'legacy' && CURRENT_RANGES.find((field) => network[field]);
    if (mixed) {
      report(
        ['networks', index, mixed],
        'mixes two dialects: it cannot be in a Vino that uses allocationStart and allocationStop',
      );
      continue;
    }
    const { subnet = '', dhcpAllocationStart = '', dhcpAllocationStop = '' } = network;
    const ipam = readNetwork({
      subnet,
      staticRange: { start: network[start] ?? '', stop: network[stop] ?? '' },
      dhcpRange:
        dhcpAllocationStart || dhcpAllocationStop
          ? { start: dhcpAllocationStart, stop: dhcpAllocationStop }
          : undefined,
      bitStep: network.instanceSubnetBitStep,
      macPrefix: network.macPrefix,
    });
    if (Array.isArray(ipam)) {
      for (const { setting, message } of ipam) report(['networks', index, fields[setting]], message);
      continue;
    }
    const twin = checked.find((other) => sameSpan(other.ipam.subnetSpan, ipam.subnetSpan));
    if (twin && twin.ipam.firstMac !== ipam.firstMac) {
      report(['networks', index, 'macPrefix'], `must equal that of "${twin.network.name}", which has the same subnet`);
    }
    checked.push({ network, ipam });
  }
  return checked;
}

function checkNodeSets({ nodes = [], networks = [] }: VinoSpec, report: Report): void {
  checkNames(nodes, ['nodes'], report);
  const known = networks.map(({ name }) => name);
  nodes.forEach((set, index) =>
    checkNodeSet(set, known, (path, message) => report(['nodes', index, ...path], message)),
  );
  const weight = ({ count = 0, networkInterfaces = [] }: NodeSet): number => count * (networkInterfaces.length || 1);
  if (nodes.reduce((sum, set) => sum + weight(set), 0) > MOST_VMS_ON_A_HOST) {
    report(['nodes'], `may put at most ${MOST_VMS_ON_A_HOST} VMs or interfaces on each host; lower count`);
  }
}

function checkNodeSet(set: NodeSet, networks: (string | undefined)[], report: Report): void {
  const { name, count = 0, networkInterfaces = [], bootInterfaceName, bmhLabels = {} } = set;
  if (name && !DNS_SUBDOMAIN.test(`host-${name}-0`)) {
    report(['name'], 'is part of object names, so it may hold only lower-case letters, digits, "-" and "."');
  }
  if (count < 0) report(['count'], 'must not be negative');
  checkLabels(bmhLabels, ['bmhLabels'], report);
  for (const key of [NAME_LABEL, NAMESPACE_LABEL]) {
    if (key in bmhLabels) report(['bmhLabels', key], 'marks the owner and is set for you; remove it');
  }
  checkReference(set.networkDataTemplate, ['networkDataTemplate'], report);
  checkNames(networkInterfaces, ['networkInterfaces'], report);
  networkInterfaces.forEach(({ network = '' }, index) => {
    if (networks.includes(network)) return;
    const choices = networks.join(', ') || 'none';
    report(
      ['networkInterfaces', index, 'network'],
      `"${network}" is not a network of this Vino, which has: ${choices}`,
    );
  });
  if (bootInterfaceName && !networkInterfaces.some((item) => item.name === bootInterfaceName)) {
    report(['bootInterfaceName'], `"${bootInterfaceName}" is not the name of one of networkInterfaces`);
  }
}

function checkNames(items: { name?: string }[], path: FieldPath, report: Report): void {
  const seen = new Set<string>();
  for (const [index, { name }] of items.entries()) {
    if (!name) report([...path, index, 'name'], 'is required');
    else if (seen.has(name)) report([...path, index, 'name'], `"${name}" is a duplicate; give each entry its own name`);
    else seen.add(name);
  }
}

function checkLabels(labels: Record<string, string>, path: FieldPath, report: Report): void {
  const checked = checkSchema(labelMap, labels, path);
  if (!checked.ok) for (const issue of checked.issues) report(issue.path, issue.message);
}

function checkReference({ name, namespace }: Partial<VinoName> = {}, path: FieldPath, report: Report): void {
  if (namespace && !name) report([...path, 'name'], 'is required with a namespace');
  if (name && !DNS_SUBDOMAIN.test(name)) report([...path, 'name'], 'must be the name of a Kubernetes object');
  if (namespace && !DNS_LABEL.test(namespace)) report([...path, 'namespace'], 'must be the name of a namespace');
}
