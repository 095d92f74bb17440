import type { Machine } from '../../domain/machine/machine.js';
import type { MachineTimings } from '../../domain/machine/timings.js';
import type { KubeNode } from '../../domain/resource/builtin.js';
import type { Observed } from '../../domain/resource/messages.js';
import type { EcsOptions } from '../../adapters/ecs/transport.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import type { StatusWriter } from '../status/status-writer.js';

export interface MachineContext {
  api: KubeApi;
  status: StatusWriter;
  ecs: EcsOptions;
  timings: MachineTimings;
  /** Our Machines, from the worker's cache. */
  cachedMachines: () => Machine[];
  /** A look-up of cached Nodes by link key, once the cache holds what a signal's sender had seen. */
  cachedNodes: (observed: Observed) => Promise<(linkKey: string) => KubeNode[]>;
  wake: (machine: Machine, cause: string) => Promise<void>;
}
