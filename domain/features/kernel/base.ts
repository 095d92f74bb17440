import type { NodeContext } from '../../node/context.js';
import { file, MODULE_LOADED, type NodeItem } from '../../node/items.js';

const MODULES_FILE = '/etc/modules-load.d/metalflow.conf';
// Read last, so that it wins over the host's sysctl.conf.
const SWITCHES_FILE = '/etc/sysctl.d/zz-metalflow.conf';
// Read early, so that a limit of the user's own wins.
const LIMITS_FILE = '/etc/sysctl.d/10-metalflow-limits.conf';

export const MODULES = ['overlay', 'br_netfilter'];
export const SWITCHES = { 'net.ipv4.ip_forward': '1', 'net.bridge.bridge-nf-call-iptables': '1' };
export const LEAST_LIMITS = { 'fs.inotify.max_user_instances': '512', 'fs.inotify.max_user_watches': '524288' };

export const linesOf = (lines: string[]): string | null => lines.map((line) => `${line}\n`).join('') || null;
export const confOf = (sysctls: [string, string][]): string | null =>
  linesOf(sysctls.map(([name, value]) => `${name} = ${value}`));

/** What every node's kernel needs. */
export function renderBase(node: NodeContext, own: Record<string, string>): NodeItem[] {
  // A limit that the host or the spec has raised further is left to them.
  const limits = Object.entries(LEAST_LIMITS).filter(
    ([name, least]) => !(name in own) && Number(node.sysctl(name) ?? Infinity) <= Number(least),
  );
  return [
    ...MODULES.map((name): NodeItem => ({ kind: 'module', name, value: MODULE_LOADED, repair: 'urgent' })),
    ...Object.entries(SWITCHES).map(([name, value]): NodeItem => ({ kind: 'sysctl', name, value, repair: 'urgent' })),
    ...limits.map(([name, value]): NodeItem => ({ kind: 'sysctl', name, value })),
    file(MODULES_FILE, linesOf(MODULES)),
    file(SWITCHES_FILE, confOf(Object.entries(SWITCHES))),
    file(LIMITS_FILE, confOf(limits)),
  ];
}
