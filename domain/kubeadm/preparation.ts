import { KERNEL_FILES, UNITS } from '../node/paths.js';
import { keepsSwap, STABLE_NAME, type Settings } from './settings.js';

/** What preparation sets, as it is on a host now. */
export interface LivePreparation {
  /** The addresses of the stable name in /etc/hosts. */
  apiAddresses: string[];
  modules: string[];
  /** Those that can be set. A host in a container has some that cannot. */
  sysctls: Record<string, number>;
  files: Record<string, string>;
  /** Of `HELD_PACKAGES`, those that are installed but not held. */
  unheld: string[];
}

/** What is `urgent` harms a node now. The rest would show only later, as after a reboot. */
export type RepairExtent = 'urgent' | 'all';

export const KUBERNETES_PACKAGES = ['kubeadm', 'kubelet', 'kubectl'];
export const RUNTIME_PACKAGES = ['containerd', 'containerd.io'];
export const HELD_PACKAGES = [...KUBERNETES_PACKAGES, ...RUNTIME_PACKAGES];
export const MODULES = ['overlay', 'br_netfilter'];

const SWITCHES = { 'net.ipv4.ip_forward': 1, 'net.bridge.bridge-nf-call-iptables': 1 };
const LEAST_LIMITS = { 'fs.inotify.max_user_instances': 512, 'fs.inotify.max_user_watches': 524_288 };
export const SYSCTLS = Object.keys({ ...SWITCHES, ...LEAST_LIMITS });

// Low numbers, so that the user's own drop-ins win.
const LIMITS_DROP_IN = `${UNITS}/containerd.service.d/10-metalflow-limits.conf`;
const SWAP_DROP_IN = `${UNITS}/kubelet.service.d/10-metalflow-swap.conf`;
export const PREPARATION_FILES = [...Object.values(KERNEL_FILES), LIMITS_DROP_IN, SWAP_DROP_IN];

/** A limit that the host has raised further is left to it. */
function limitsFor({ sysctls }: LivePreparation): Record<string, number> {
  return Object.fromEntries(
    Object.entries(LEAST_LIMITS).filter(([name, least]) => (sysctls[name] ?? Infinity) <= least),
  );
}

export function sysctlsFor(live: LivePreparation): Record<string, number> {
  return { ...SWITCHES, ...limitsFor(live) };
}

/** By path. A file with no text must not be there. */
export function preparationFiles(live: LivePreparation, settings: Settings): Record<string, string | undefined> {
  const lines = (sysctls: Record<string, number>): string =>
    Object.entries(sysctls)
      .map(([name, value]) => `${name} = ${value}\n`)
      .join('');
  return {
    [KERNEL_FILES.modules]: MODULES.map((name) => `${name}\n`).join(''),
    [KERNEL_FILES.sysctls]: lines(SWITCHES),
    [KERNEL_FILES.limits]: lines(limitsFor(live)) || undefined,
    // From version 2 on, containerd's unit leaves pods with systemd's 1,024.
    [LIMITS_DROP_IN]: '[Service]\nLimitNOFILE=1048576\n',
    // Services such as zramswap turn swap on at boot, whatever /etc/fstab says.
    [SWAP_DROP_IN]: keepsSwap(settings)
      ? undefined
      : '[Unit]\nAfter=zramswap.service\n\n[Service]\nExecStartPre=-/sbin/swapoff -a\n',
  };
}

export function namesApi({ apiAddresses }: LivePreparation, apiAddress = ''): boolean {
  return apiAddresses.join() === apiAddress;
}

/** Where a host differs from how it was prepared. All of it can be mended with no restart. */
export function driftOf(
  live: LivePreparation,
  target: { settings: Settings; apiAddress?: string },
  extent: RepairExtent,
): string[] {
  const sysctls = Object.entries(sysctlsFor(live)).filter(([name, value]) => (live.sysctls[name] ?? value) !== value);
  const files = Object.entries(preparationFiles(live, target.settings));
  const names = sysctls.map(([name]) => name);
  const urgent = [
    ...(namesApi(live, target.apiAddress) ? [] : [`${STABLE_NAME} in /etc/hosts`]),
    ...MODULES.filter((name) => !live.modules.includes(name)).map((name) => `the module ${name}`),
    ...names.filter((name) => name in SWITCHES),
  ];
  if (extent === 'urgent') return urgent;
  return [
    ...urgent,
    ...names.filter((name) => name in LEAST_LIMITS),
    ...files.filter(([path, text]) => live.files[path] !== text).map(([path]) => path),
    ...live.unheld.map((name) => `the hold on ${name}`),
  ];
}
