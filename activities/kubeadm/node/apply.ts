import type { KubeadmHost } from '../../../adapters/kubeadm/kubeadm-host.js';
import { readersOf, type Difference, type ItemChange } from '../../../domain/node/diff.js';
import {
  BOOT,
  BOOT_LOADER,
  isKernelItem,
  keyOfItem,
  repairOf,
  type KernelItem,
  type NodeItem,
  type Process,
  type Repair,
} from '../../../domain/node/items.js';
import type { ObservedNode } from '../../../domain/node/observed.js';
import { PATHS, STATIC_PODS } from '../../../domain/node/paths.js';
import { originalsOf, restartsDueOn, withOriginals } from '../../../domain/node/records.js';
import { digestOf } from '../../../domain/resource/names.js';
import { listSome } from '../../../domain/resource/text.js';
import type { Inspection } from './inspect.js';
import { installPackageItems } from './packages.js';
import type { NodeTarget } from './target.js';

/** `inherited` stands for a gated difference that the node was adopted with. */
export type Picks = (item: NodeItem, repair: Repair | 'inherited') => boolean;

export interface ApplyOptions {
  picks: Picks;
  /** Which of the readers of the changed items restart. With none given, nothing does. */
  restarts?: (process: Process) => boolean | Promise<boolean>;
  /** These restart in any case. */
  alsoRestarts?: Process[];
  /** The restarts are only noted, for a later call to carry out. */
  defersRestarts?: boolean;
  /** Gets the changes before the first file is written. */
  beforeWriting?: (changes: ItemChange[]) => Promise<void>;
}

export interface Applied {
  /** What only a reboot can bring about, if one is due. */
  awaitsBoot: Difference[];
  /** What still differs although it has been set, or although the host has booted with it. */
  ineffective: Difference[];
}

const isReadAtBoot = ({ readBy }: NodeItem): boolean => readBy?.includes(BOOT) === true;
const isUndo = (item: NodeItem): boolean => isKernelItem(item) && item.isUndo === true;

export function pickChanges({ changes }: Inspection, picks: Picks): ItemChange[] {
  return changes.filter(({ item, differences }) =>
    differences.some(({ repair, isInherited }) =>
      picks(item, isInherited && repair === 'gated' ? 'inherited' : repair),
    ),
  );
}

function itemsOf<Kind extends NodeItem['kind']>(
  changes: { item: NodeItem }[],
  kind: Kind,
): (NodeItem & { kind: Kind })[] {
  return changes.map(({ item }) => item).filter((item): item is NodeItem & { kind: Kind } => item.kind === kind);
}

export function assertWritable(host: KubeadmHost, changes: ItemChange[]): void {
  const { fault } = itemsOf(changes, 'file').find((item) => item.fault) ?? {};
  if (fault) throw host.problem(fault.remedy, fault.reason, fault.message);
}

/** Gives a host the picked items that it lacks, and restarts what reads them. It is safe to repeat at any point. */
export async function applyItems(target: NodeTarget, options: ApplyOptions): Promise<Applied> {
  const { host } = target;
  const { picks, beforeWriting } = options;
  let inspection = await target.inspect();
  assertWritable(host, pickChanges(inspection, picks));
  // A module may bring the sysctls that come next.
  if (await setKernel(host, inspection, picks, 'module')) inspection = await target.inspect();
  const changes = pickChanges(inspection, picks);
  await setKernel(host, inspection, picks, 'sysctl');
  if (itemsOf(changes, 'swapOff').length) await host.node.turnSwapOff();
  await installPackageItems(target, itemsOf(changes, 'package'), itemsOf(changes, 'hold'));

  const due = await noteRestarts(host, inspection.seen, changes, options);
  await beforeWriting?.(changes);
  for (const change of changes) await write(host, change);
  if (options.restarts && !options.defersRestarts) await restart(host, due);
  for (const item of inspection.items)
    if (item.kind === 'service' && picks(item, repairOf(item))) await host.os.services.enable(item.name);

  const after = changes.length ? await target.inspect() : inspection;
  const left = pickChanges(after, picks);
  const awaitsBoot = due.includes(BOOT) ? left.filter(({ item }) => isReadAtBoot(item)) : [];
  await forgetOriginals(
    host,
    after,
    (item) => picks(item, repairOf(item)) && !awaitsBoot.some((each) => each.item === item),
  );
  return {
    awaitsBoot: awaitsBoot.flatMap(({ differences }) => differences),
    ineffective: left
      .filter((each) => !awaitsBoot.includes(each) && !isUndo(each.item))
      .flatMap(({ differences }) => differences),
  };
}

/** Notes the earlier values of all picked items first, so that no crash can lose them. True if it has set any. */
async function setKernel(
  host: KubeadmHost,
  inspection: Inspection,
  picks: Picks,
  kind: KernelItem['kind'],
): Promise<boolean> {
  const { items, seen } = inspection;
  const originals = withOriginals(
    seen,
    items.filter(isKernelItem).filter((item) => picks(item, repairOf(item))),
  );
  if (digestOf(originals) !== digestOf(originalsOf(seen)))
    await host.os.files.write(PATHS.originals, JSON.stringify(originals), { mode: 0o600 });
  const due = itemsOf(pickChanges(inspection, picks), kind);
  if (due.length) await host.node.setKernel(due.map(({ name, value }) => ({ kind, name, value })));
  return due.length > 0;
}

async function forgetOriginals(
  host: KubeadmHost,
  { items, seen }: Inspection,
  isDone: (item: NodeItem) => boolean,
): Promise<void> {
  const needed = new Set(items.filter((item) => !isUndo(item) || !isDone(item)).map(keyOfItem));
  const entries = Object.entries(originalsOf(seen));
  const kept = entries.filter(([key]) => needed.has(key));
  if (kept.length < entries.length)
    await host.os.files.write(PATHS.originals, JSON.stringify(Object.fromEntries(kept)), { mode: 0o600 });
}

export async function oweRestarts(host: KubeadmHost, seen: ObservedNode, processes: Process[]): Promise<Process[]> {
  const earlier = restartsDueOn(seen);
  const due = [...new Set([...earlier, ...processes])];
  if (due.length > earlier.length) await host.os.files.write(PATHS.restartsDue, `${due.join('\n')}\n`);
  return due;
}

/** Before any file is written, so that an attempt which dies between a write and its restart is made up for. */
async function noteRestarts(
  host: KubeadmHost,
  seen: ObservedNode,
  changes: ItemChange[],
  options: ApplyOptions,
): Promise<Process[]> {
  const { restarts, alsoRestarts = [] } = options;
  if (!restarts) return [];
  // A value that is still wrong after its files have been booted with does not come from another reboot.
  const writes = changes.some(({ item }) => item.kind === 'file');
  const readers = readersOf(changes.map(({ item }) => item)).filter(
    // The kubelet restarts a static pod by itself, when its manifest changes.
    (process) => !STATIC_PODS.includes(process) && (writes || process !== BOOT),
  );
  const due = [...alsoRestarts];
  for (const process of readers) if (await restarts(process)) due.push(process);
  return oweRestarts(host, seen, due);
}

async function write(host: KubeadmHost, { item, invalidated }: ItemChange): Promise<void> {
  const { files, services } = host.os;
  if (item.kind === 'hostName') await host.node.pointStableName(item.address);
  if (item.kind !== 'file' || item.content === undefined) return;
  if (invalidated.length) {
    // While it runs, it would write its state again.
    for (const process of item.readBy ?? []) await services.stop(process);
    await files.remove(invalidated);
  }
  if (item.content === null) return files.remove([item.path]);
  if (item.privateFolder) await files.makePrivateFolder(item.privateFolder);
  await files.write(item.path, item.content, { mode: item.mode });
}

async function restart(host: KubeadmHost, due: Process[]): Promise<void> {
  const now = due.filter((process) => process !== BOOT);
  for (const process of now)
    await (process === BOOT_LOADER ? host.node.updateBootLoader() : host.os.services.restart(process));
  if (now.length) await host.os.files.write(PATHS.restartsDue, due.includes(BOOT) ? `${BOOT}\n` : '');
}

export function describeIneffective(differences: Difference[]): string {
  const found = differences.map(
    ({ subject, setting, wanted, observed }) => `${subject} ${setting} is ${observed}, and not ${wanted}`,
  );
  return `a setting had no effect: ${listSome(found, 5, '; ')}.`;
}

export function assertEffective(host: KubeadmHost, { ineffective }: Applied): void {
  if (ineffective.length === 0) return;
  const advice = 'Find what sets it back, such as another configuration tool, and run `metalflow retry`.';
  throw host.problem('stall', 'HostUnfit', `${describeIneffective(ineffective)} ${advice}`);
}
