import { Allocator } from '../ipam/allocator.js';
import type { IpPool } from '../ipam/pool.js';
import type { KubeObject } from '../resource/object.js';
import { stalled } from '../resource/problem.js';
import { allocateHosts } from './addresses.js';
import { builderAnnotation } from './builder-annotation.js';
import { planHost, type Domain, type HostNetwork } from './host-plan.js';
import { DEFAULT_RUNTIME_NAMESPACE } from './names.js';
import { networkDataRenderer } from './network-data.js';
import type { ValidVino } from './validation.js';

export interface HostPreview {
  name: string;
  annotation: string;
  bridges: { network?: string; ipAddress?: string; macAddress?: string; dhcpBlock?: HostNetwork['range'] }[];
  /** The worker would hold this host's network data back until its bridge is reported, so there is none. */
  awaitsBridge: boolean;
  vms: { name: string; bmhName: string; interfaces: NonNullable<Domain['interfaces']>; networkData?: string }[];
}

export function previewAllocator(pools: readonly IpPool[]): Allocator {
  return new Allocator(pools, DEFAULT_RUNTIME_NAMESPACE);
}

/** What the worker would give these hosts, by the same code. Vinos that share an allocator share its pools. */
export function previewVino(
  vino: ValidVino,
  nodes: readonly KubeObject[],
  templates: ReadonlyMap<string, string | undefined>,
  allocator: Allocator,
): HostPreview[] {
  const byName = nodes.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  const [failure] = allocateHosts(
    allocator,
    vino,
    byName.map(({ metadata }) => metadata.name),
  );
  if (failure) throw stalled(failure[1].reason, `${failure[0]}: ${failure[1].message}`);
  const render = networkDataRenderer(vino, templates);
  return byName.map((node) => {
    const plan = planHost(vino, node, allocator);
    const bridged = plan.networks.filter(({ bridgeIP }) => bridgeIP);
    return {
      name: node.metadata.name,
      annotation: builderAnnotation(vino.spec, plan, nodes.length),
      bridges: bridged.map(({ name, bridgeIP, bridgeMAC, range }) => ({
        network: name,
        ipAddress: bridgeIP,
        macAddress: bridgeMAC,
        dhcpBlock: range?.start ? range : undefined,
      })),
      awaitsBridge: plan.awaitsBridge,
      vms: plan.vms.map((vm) => {
        const networkData = render(plan, vm).toString();
        return {
          name: vm.name,
          bmhName: vm.bmh,
          interfaces: vm.domain.interfaces ?? [],
          ...(!plan.awaitsBridge && { networkData }),
        };
      }),
    };
  });
}
