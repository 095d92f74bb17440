import { digestOf } from '../resource/names.js';
import { clip, printable } from '../resource/text.js';
import {
  BOOT,
  isKernelItem,
  keyOfItem,
  repairOf,
  type Component,
  type FileItem,
  type KernelItem,
  type NodeItem,
  type PackageItem,
  type Process,
  type Repair,
} from './items.js';
import { MODULE_NOT_LOADED, type ObservedNode } from './observed.js';
import { HOSTS_FILE } from './paths.js';
import { baselineOf } from './records.js';
import { versionIn } from './version.js';

/** One setting in which a node is not as it should be. It is plain data, and holds no secret. */
export interface Difference {
  subject: string;
  setting: string;
  wanted: string;
  observed: string;
  repair: Repair;
  component?: Component;
  /** The file that has it. */
  path?: string;
  /** That file is not on the host at all. */
  isAbsent?: boolean;
  disruption?: Disruption;
  /** The node was adopted with it. */
  isInherited?: boolean;
}

/** What a node's pods must go through for a change. A reboot includes a drain. */
export type Disruption = 'drain' | 'reboot';

export function greatestDisruption(needs: { disruption?: Disruption }[]): Disruption | undefined {
  return (['reboot', 'drain'] as const).find((kind) => needs.some(({ disruption }) => disruption === kind));
}

export interface ItemChange {
  item: NodeItem;
  differences: Difference[];
  /** One for each difference. They are made from the values themselves, so they stay on the host. */
  ids: string[];
  /** The state files that must go with this change. */
  invalidated: string[];
}

type Mismatch = [subject: string, setting: string, wanted: unknown, observed: unknown];

const SECRET_SETTING = /passw|secret|token(?!-(expiration|ttl))|credential(?!s)/i;

/** The items that the node lacks, each with its differences. */
export function diff(wanted: NodeItem[], seen: ObservedNode): ItemChange[] {
  const inherited = baselineOf(seen)?.inherited ?? [];
  return wanted.flatMap((item) => {
    const mismatches = mismatchesOf(item, seen, wanted);
    const ids = mismatches.map(digestOf);
    const stateFiles = (setting: string): string[] =>
      item.kind === 'file'
        ? (item.invalidates ?? []).flatMap((each) => (each.settings.test(setting) ? each.path : []))
        : [];
    const differences = mismatches.map(([subject, setting, ...values], index): Difference => ({
      subject,
      setting,
      wanted: show(item, setting, values[0]),
      observed: show(item, setting, values[1]),
      repair: isWritable(item) ? repairOf(item) : 'never',
      component: item.component,
      path: item.kind === 'file' ? item.path : undefined,
      isAbsent: (setting === 'file' && values[1] === 'absent') || undefined,
      disruption: item.readBy?.includes(BOOT) ? 'reboot' : stateFiles(setting).length ? 'drain' : undefined,
      isInherited: inherited.includes(ids[index] ?? '') || undefined,
    }));
    const invalidated = [...new Set(mismatches.flatMap(([, setting]) => stateFiles(setting)))];
    return differences.length ? [{ item, differences, ids, invalidated }] : [];
  });
}

/** The accepted content of a file may be gone from its ConfigMap. */
function isWritable(item: NodeItem): boolean {
  return item.kind !== 'file' || item.content !== undefined || item.fault !== undefined;
}

export function readersOf(items: NodeItem[]): Process[] {
  return [...new Set(items.flatMap(({ readBy = [] }) => readBy))];
}

function show(item: NodeItem, setting: string, value: unknown): string {
  if (value === undefined) return '(not set)';
  if (item.kind === 'file' && (SECRET_SETTING.test(setting) || item.secrets?.test(setting))) return '(hidden)';
  return clip(printable(typeof value === 'object' ? JSON.stringify(value) : `${value as string}`), 200);
}

function mismatchesOf(item: NodeItem, seen: ObservedNode, all: NodeItem[]): Mismatch[] {
  if (item.kind === 'file') return fileMismatches(item, seen);
  const mismatch = compare(item, seen, all);
  return mismatch && mismatch[2] !== mismatch[3] ? [mismatch] : [];
}

function compare(item: Exclude<NodeItem, FileItem>, seen: ObservedNode, all: NodeItem[]): Mismatch | undefined {
  if (isKernelItem(item)) {
    const observed = seen.kernel[keyOfItem(item)];
    // A host in a container cannot set some of the sysctls that every node gets.
    if (observed === undefined && item.kind === 'sysctl' && !item.field) return undefined;
    return [item.kind, item.name, item.value, observed];
  }
  switch (item.kind) {
    case 'package':
      return comparePackage(item, seen);
    case 'hold': {
      const isWanted = all.some((other) => other.kind === 'package' && other.name === item.name);
      const installed = seen.packages[item.name];
      return (installed ?? isWanted) ? [item.name, 'hold', true, installed?.held === true] : undefined;
    }
    case 'service':
      return [item.name, 'enabled', true, seen.enabled.includes(item.name)];
    case 'hostName':
      return [HOSTS_FILE, item.name, item.address, addressesOf(item.name, seen.texts[HOSTS_FILE])];
    case 'swapOff':
      return ['swap', 'state', 'off', seen.swapOn ? 'on' : 'off'];
    case 'login':
      return undefined;
  }
}

function comparePackage({ name, version }: PackageItem, { packages }: ObservedNode): Mismatch {
  const installed = packages[name]?.version;
  if (installed === undefined || version === undefined) return [name, 'installed', true, installed !== undefined];
  return [name, 'version', versionIn(version), versionIn(installed)];
}

function addressesOf(name: string, hosts = ''): string | undefined {
  const lines = hosts.split('\n').map((line) => line.replace(/#.*/, '').trim().split(/\s+/));
  return lines.flatMap(([address = '', ...names]) => (names.includes(name) ? address : [])).join() || undefined;
}

function fileMismatches(item: FileItem, { texts, hashes }: ObservedNode): Mismatch[] {
  const { path, content, sha256, subject = path, settingsIn, fault } = item;
  const whole = (wanted: string, observed: string): Mismatch[] => [[path, 'file', wanted, observed]];
  const present = sha256 === undefined ? texts[path] : hashes[path];
  if (fault) return whole('usable', fault.message);
  if (content === null) return present === undefined ? [] : whole('absent', 'present');
  const wanted = sha256 ?? content?.toString();
  if (wanted === undefined || wanted === present) return [];
  if (present === undefined) return whole('present', 'absent');
  if (!settingsIn) return whole('as written', 'edited');
  try {
    const [ours, theirs] = [settingsIn(wanted), settingsIn(present)];
    const settings = [...new Set([...Object.keys(ours), ...Object.keys(theirs)])];
    return settings
      .filter((setting) => digestOf(ours[setting]) !== digestOf(theirs[setting]))
      .map((setting) => [subject, setting, ours[setting], theirs[setting]]);
  } catch {
    // The parser's message would quote the file, which may hold a secret.
    return whole('readable', 'not readable');
  }
}

/** What the kernel lacks of all that the spec asks of it, each as a sentence with its fix. */
export function lacksOf(wanted: NodeItem[], seen: ObservedNode): string[] {
  const items = wanted.filter(isKernelItem);
  const loadsModules = items.some((item) => seen.kernel[keyOfItem(item)] === MODULE_NOT_LOADED);
  const mayCome = ({ name }: KernelItem): boolean => loadsModules && seen.mayComeWithModule.includes(name);
  return items
    .filter((item) => item.field && seen.kernel[keyOfItem(item)] === undefined && !mayCome(item))
    .map(({ kind, name, field = '' }) => {
      const lack = {
        sysctl: `has no sysctl ${name} that can be set; correct it in ${field}, or add the module that brings it`,
        module: `has no kernel module ${name}; install the package that has it, or correct it in ${field}`,
        hugepages: `has no large pages of ${name}; choose another size in ${field}`,
        kernelArg: `has no GRUB to take ${name}; set it in the host's own boot loader, and remove it from ${field}`,
      };
      return lack[kind];
    });
}
