import { file, type NodeItem } from '../../node/items.js';
import { configured } from '../../resource/documents.js';
import { mapOf } from '../../resource/fields.js';
import type { FieldIssue } from '../../resource/validation.js';
import { z } from '../../resource/zod.js';
import type { WithConfig } from '../kubeadm-config/config.js';
import { confOf, LEAST_LIMITS, SWITCHES } from './base.js';

// Read after the host's own files.
const SYSCTLS_FILE = '/etc/sysctl.d/zz-metalflow-spec.conf';
const FIELD = 'os.sysctls';

const VALUE_RULE = "must be a number, or one line of text such as '32768 60999'";

export const sysctls = mapOf(
  z
    .string()
    .max(253)
    .regex(/^[a-z]+(\.[-A-Za-z0-9_]+(\/[-A-Za-z0-9_]+)*)+$/, 'must be the name of a sysctl, such as vm.max_map_count'),
  z
    .union([z.string().regex(/^[ \t]*[!-~][\t -~]{0,999}$/, VALUE_RULE), z.int()], VALUE_RULE)
    .meta({ crdOnly: { 'x-kubernetes-int-or-string': true } })
    .transform((value) => String(value).trim().replace(/\s+/g, ' ')),
  200,
);

type Sysctls = z.output<typeof sysctls>;

/** The kubelet sets these as it starts, or refuses to start without them. */
const OF_THE_KUBELET = {
  'vm.overcommit_memory': '1',
  'vm.panic_on_oom': '0',
  'kernel.panic': '10',
  'kernel.panic_on_oops': '1',
  'kernel.keys.root_maxkeys': '1000000',
  'kernel.keys.root_maxbytes': '25000000',
};
const NEEDED: Partial<Record<string, string>> = { ...SWITCHES, 'net.ipv4.conf.all.forwarding': '1', ...OF_THE_KUBELET };

function faultOf(
  name: string,
  value: string,
  { config, kubeProxy }: WithConfig & { kubeProxy?: boolean },
): string | undefined {
  const [needed, least] = [NEEDED[name], (LEAST_LIMITS as Partial<Record<string, string>>)[name]];
  if (needed !== undefined && value !== needed) return `must be ${needed}, which Kubernetes needs. Remove it`;
  if (least !== undefined && !(Number(value) >= Number(least)))
    return `must be at least ${least}, which Kubernetes needs`;
  const isLeftAlone = kubeProxy === false || configured(config.KubeProxyConfiguration, 'conntrack', 'maxPerCore') === 0;
  if (name !== 'net.netfilter.nf_conntrack_max' || isLeftAlone) return undefined;
  return 'is set by kube-proxy. Use KubeProxyConfiguration.conntrack.min, or set its maxPerCore to 0';
}

export function checkSysctls(wanted: Sysctls, settings: WithConfig): FieldIssue[] {
  return Object.entries(wanted).flatMap(([name, value]) => {
    const message = faultOf(name, value, settings);
    return message ? [{ path: ['os', 'sysctls', name], message }] : [];
  });
}

export function renderSysctls(wanted: Sysctls): NodeItem[] {
  const entries = Object.entries(wanted).toSorted(([a], [b]) => (a < b ? -1 : 1));
  return [
    ...entries.map(([name, value]): NodeItem => ({ kind: 'sysctl', name, value, component: 'host', field: FIELD })),
    file(SYSCTLS_FILE, confOf(entries), { component: 'host' }),
  ];
}
