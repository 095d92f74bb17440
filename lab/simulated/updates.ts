import type { Update, UpdateOptions } from '../../adapters/os/operating-system.js';
import { CONTAINERD_CONFIG } from '../../domain/features/containerd/config-file.js';
import type { HostCalls } from './calls.js';
import type { SimulatedMachine } from './machine.js';

export function updatesOf(machine: SimulatedMachine): HostCalls['updates'] {
  const { packages, site } = machine;
  const list = ({ keeps }: UpdateOptions): Update[] =>
    [...site.updates]
      .filter(([name, to]) => packages.get(name) !== to && !keeps.includes(name) && !machine.held.has(name))
      .map(([name, to]) => ({ name, from: packages.get(name), to, isKernel: name === 'linux-image' }));
  return {
    fetch: list,
    preview: list,
    install(options) {
      for (const { name, to } of list(options)) {
        packages.set(name, to);
        machine.note(`update ${name}`);
      }
    },
    findRelease: (_name, release) => release,
    tryOut: () => ({ isOk: true, output: machine.text(CONTAINERD_CONFIG) ?? '' }),
    reboot(bootId) {
      if (machine.boot.id === bootId) machine.reboot();
    },
  };
}
