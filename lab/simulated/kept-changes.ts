import { afterTimer, podsReplacedBy, type KeptChange } from '../../domain/kubeadm/gate/node-health.js';
import { BOOT, BOOT_LOADER } from '../../domain/node/items.js';
import { PATHS, STATIC_PODS, UNITS } from '../../domain/node/paths.js';
import type { HostCalls } from './calls.js';
import type { SimulatedMachine, StoredChange } from './machine.js';

function contentAt({ files, kernel }: SimulatedMachine, path: string): Buffer | undefined {
  const sysctl = kernel.sysctlAt(path);
  return sysctl ? Buffer.from(kernel.sysctls[sysctl] ?? '') : files.get(path);
}

function replacedBy(machine: SimulatedMachine, { copies }: StoredChange): string[] {
  return [...copies]
    .filter(([path, copy]) => copy?.toString('base64') !== contentAt(machine, path)?.toString('base64'))
    .map(([path]) => path);
}

function restore(machine: SimulatedMachine, path: string, copy: Buffer | undefined): void {
  const name = machine.kernel.sysctlAt(path);
  if (name) machine.kernel.set({ kind: 'sysctl', name, value: String(copy) });
  else if (copy) machine.write(path, copy);
  else machine.remove(path);
  const unit = new RegExp(`^${UNITS}/([^/]+)\\.service$`).exec(path)?.[1];
  if (unit && !copy) machine.service(unit).stop();
}

export function reportChanges(machine: SimulatedMachine): KeptChange[] {
  return [...machine.changes.values()].map((stored) => {
    const { copies, readers, bootId, timer, tries, healthAtExpiry, ...rest } = stored;
    const change = { ...rest, replaced: replacedBy(machine, stored) };
    return healthAtExpiry ? afterTimer(change, healthAtExpiry, machine.isMaster, tries) : change;
  });
}

function putBack(machine: SimulatedMachine, change: StoredChange, cause?: string, isTimer = false): void {
  change.timer = undefined;
  if (change.state === 'failed') return;
  const replaced = replacedBy(machine, change);
  for (const path of replaced) restore(machine, path, change.copies.get(path));
  const readers = change.readers.filter(({ path = '' }) => replaced.some((each) => each.includes(path)));
  const due = new Set(readers.map(({ process }) => process));
  for (const process of due) {
    if (process === BOOT) machine.remove(PATHS.prepared);
    else if (process === BOOT_LOADER) machine.kernel.updateBootLoader();
    else if (machine.service(process).enabled) machine.service(process).start(machine.site.now);
  }
  const pods = podsReplacedBy({ replaced }, STATIC_PODS);
  if (pods.length && machine.kubelet.enabled) machine.restartPods(pods);
  machine.remove(PATHS.restartsDue);
  if (isTimer && due.has(BOOT) && machine.boot.id !== change.bootId) machine.reboot();
  machine.note(`put back ${change.component}`);
  Object.assign(change, { state: cause === undefined ? 'expired' : 'failed', cause: cause ?? '' });
}

export function keptChangesOf(machine: SimulatedMachine): HostCalls['changes'] {
  const { changes, site } = machine;
  return {
    keep({ paths, seconds, ...order }) {
      const earlier = changes.get(order.component);
      if (earlier && earlier.digest !== order.digest) {
        throw machine.problem(
          'retry',
          'ReconfigureFailed',
          `Another change of ${order.component} has not been put back yet.`,
        );
      }
      if (earlier?.state === 'passed' || earlier?.state === 'failed') return;
      const copies = new Map(paths.map((path) => [path, contentAt(machine, path)]));
      const change: StoredChange =
        earlier?.state === 'open'
          ? earlier
          : {
              ...order,
              copies,
              bootId: machine.boot.id,
              state: 'open',
              keptAt: site.now,
              cause: '',
              tries: (earlier?.tries ?? 0) + 1,
            };
      const fire = (): void => {
        change.healthAtExpiry = machine.health();
        putBack(machine, change, undefined, true);
      };
      change.timer = { at: site.now + seconds, seconds, fire };
      changes.set(order.component, change);
    },
    confirm(component) {
      const change = changes.get(component);
      if (change?.state === 'open') Object.assign(change, { state: 'passed', timer: undefined });
    },
    putBack(component, cause) {
      const change = changes.get(component);
      if (change) putBack(machine, change, cause);
    },
    forget: (component) => void changes.delete(component),
    settle(configured) {
      machine.write(PATHS.configured, configured);
      changes.clear();
    },
  };
}
