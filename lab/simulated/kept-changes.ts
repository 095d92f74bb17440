import { KEEPALIVED_UNIT } from '../../domain/kubeadm/keepalived.js';
import { afterTimer, type KeptChange } from '../../domain/kubeadm/gate/node-health.js';
import { KUBELET_CONFIG, PATHS } from '../../domain/node/paths.js';
import type { HostCalls } from './calls.js';
import type { SimulatedMachine, StoredChange } from './machine.js';

const READERS = {
  containerd: /containerd|proxy\.env/,
  [KEEPALIVED_UNIT]: /keepalived/,
  kubelet: new RegExp(`^(${KUBELET_CONFIG}|/etc/hosts)$`),
};

function replacedBy({ files }: SimulatedMachine, { copies }: StoredChange): string[] {
  return [...copies]
    .filter(([path, copy]) => copy?.toString('base64') !== files.get(path)?.toString('base64'))
    .map(([path]) => path);
}

export function reportChanges(machine: SimulatedMachine): KeptChange[] {
  return [...machine.changes.values()].map((stored) => {
    const { copies, timer, tries, healthAtExpiry, ...rest } = stored;
    const change = { ...rest, replaced: replacedBy(machine, stored) };
    return healthAtExpiry ? afterTimer(change, healthAtExpiry, machine.isMaster, tries) : change;
  });
}

function putBack(machine: SimulatedMachine, change: StoredChange, words?: string): void {
  change.timer = undefined;
  if (change.state === 'failed') return;
  const replaced = replacedBy(machine, change);
  for (const path of replaced) {
    const copy = change.copies.get(path);
    if (copy) machine.write(path, copy);
    else machine.remove(path);
  }
  for (const [name, files] of Object.entries(READERS)) {
    if (!replaced.some((path) => files.test(path) || name === change.component)) continue;
    if (name === KEEPALIVED_UNIT && !machine.files.has(PATHS.keepalived)) machine.service(name).stop();
    else machine.service(name).start(machine.site.now);
  }
  machine.note(`put back ${change.component}`);
  Object.assign(change, { state: words === undefined ? 'expired' : 'failed', words: words ?? '' });
}

export function keptChangesOf(machine: SimulatedMachine): HostCalls['changes'] {
  const { changes, files, site } = machine;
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
      const copies = new Map(paths.map((path) => [path, files.get(path)]));
      const change: StoredChange =
        earlier?.state === 'open'
          ? earlier
          : { ...order, copies, state: 'open', keptAt: site.now, words: '', tries: (earlier?.tries ?? 0) + 1 };
      const fire = (): void => {
        change.healthAtExpiry = machine.health();
        putBack(machine, change);
      };
      change.timer = { at: site.now + seconds, fire };
      changes.set(order.component, change);
    },
    confirm(component) {
      const change = changes.get(component);
      if (change?.state === 'open') Object.assign(change, { state: 'passed', timer: undefined });
    },
    putBack(component, words) {
      const change = changes.get(component);
      if (change) putBack(machine, change, words);
    },
    forget: (component) => void changes.delete(component),
    settle(configured) {
      machine.write(PATHS.configured, configured);
      changes.clear();
    },
  };
}
