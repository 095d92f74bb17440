import {
  ARGUMENT_SET,
  fileOfHugepages,
  fileOfSysctl,
  MODULE_LOADED,
  type KernelItem,
} from '../../domain/node/items.js';
import { ARGUMENT_NOT_SET, MODULE_NOT_LOADED } from '../../domain/node/observed.js';

const SYSCTLS = {
  'net.ipv4.ip_forward': '0',
  'net.core.somaxconn': '4096',
  'vm.max_map_count': '65530',
  'fs.inotify.max_user_instances': '128',
};
/** The modules that the kernel has, with the sysctls that each brings. */
const MODULES: Partial<Record<string, Record<string, string>>> = {
  overlay: {},
  br_netfilter: { 'net.bridge.bridge-nf-call-iptables': '1' },
  iscsi_tcp: {},
  ip_vs: { 'net.ipv4.vs.conntrack': '0' },
};
/** The most large pages that memory has room for. */
const ROOM_FOR_PAGES: Partial<Record<string, number>> = { '2Mi': 3000, '1Gi': 6 };

/** What is set in a running kernel. A boot starts from the defaults, and reads the folders that systemd reads. */
export class SimulatedKernel {
  sysctls: Record<string, string> = { ...SYSCTLS };
  modules = new Set<string>();
  hugepages: Record<string, number> = { '2Mi': 0, '1Gi': 0 };
  arguments: string[] = [];
  /** What the boot loader passes to the next boot. Not set on a host that has none. */
  nextArguments?: string[] = [];

  constructor(private readonly linesIn: (folder: string) => string[]) {}

  /** As `ObservedNode.kernel` has it. */
  valueOf(key: string): string | undefined {
    const [kind, name = ''] = key.split(/:(.*)/);
    if (kind === 'sysctl') return this.sysctls[name];
    if (kind === 'hugepages') return this.hugepages[name]?.toString();
    if (kind === 'module') return MODULES[name] && (this.modules.has(name) ? MODULE_LOADED : MODULE_NOT_LOADED);
    return this.nextArguments && (this.arguments.includes(name) ? ARGUMENT_SET : ARGUMENT_NOT_SET);
  }

  lacksFolderOf(sysctl: string): boolean {
    return !Object.keys(this.sysctls).some((name) => name.startsWith(sysctl.replace(/[^.]+$/, '')));
  }

  /** False if the kernel refuses it. */
  set({ kind, name, value }: Pick<KernelItem, 'kind' | 'name' | 'value'>): boolean {
    if (this.valueOf(`${kind}:${name}`) === undefined) return false;
    if (kind === 'sysctl') {
      if (!/^[\d ]+$/.test(value)) return false;
      this.sysctls[name] = value;
    } else if (value === MODULE_LOADED) {
      this.modules.add(name);
      this.sysctls = { ...MODULES[name], ...this.sysctls };
    } else this.modules.delete(name);
    return true;
  }

  /** The sysctl that has this file in /proc. */
  sysctlAt(path: string): string | undefined {
    return Object.keys(this.sysctls).find((name) => fileOfSysctl(name) === path);
  }

  updateBootLoader(): void {
    const lines = this.linesIn('/etc/default/grub.d');
    this.nextArguments = lines.flatMap((line) => /\$GRUB_CMDLINE_LINUX (.*)"/.exec(line)?.[1]?.split(' ') ?? []);
  }

  boot(): void {
    Object.assign(this, { sysctls: { ...SYSCTLS }, modules: new Set(), arguments: this.nextArguments ?? [] });
    for (const name of this.linesIn('/etc/modules-load.d')) this.set({ kind: 'module', name, value: MODULE_LOADED });
    for (const [name = '', value = ''] of this.linesIn('/etc/sysctl.d').map((line) => line.split(' = ')))
      this.set({ kind: 'sysctl', name, value });
    const writes = this.linesIn('/etc/tmpfiles.d').map((line) => line.split(' '));
    for (const [size, room = 0] of Object.entries(ROOM_FOR_PAGES))
      this.hugepages[size] = Math.min(
        Number(writes.find(([, path]) => path === fileOfHugepages(size))?.at(-1) ?? 0),
        room,
      );
  }
}
