import { mapConcurrently } from '../../../adapters/concurrently.js';
import type { Settings } from '../../../domain/features/pools.js';
import { awaitsAdoption } from '../../../domain/kubeadm/adoption/found.js';
import type { NodeHealth } from '../../../domain/kubeadm/gate/node-health.js';
import { refuseClone } from '../../../domain/kubeadm/hosts/hardware.js';
import { hostFactsOf } from '../../../domain/kubeadm/hosts/install-state.js';
import type { NodeReport } from '../../../domain/kubeadm/hosts/node-report.js';
import { isRouted, podRangesOf, rangesSeenFrom, routesScript } from '../../../domain/kubeadm/network/bridge.js';
import { withEarlierLevels } from '../../../domain/kubeadm/patching/patches.js';
import { HOST_GONE } from '../../../domain/kubeadm/plan/removals.js';
import type { HostFacts } from '../../../domain/kubeadm/state/observed.js';
import { isMaster, type ClusterIdentity } from '../../../domain/kubeadm/steps/context.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import type { KubeNode } from '../../../domain/resource/builtin.js';
import { Problem, type Obstacle } from '../../../domain/resource/problem.js';
import { sshTargetOf } from '../../../domain/ssh/target.js';
import { readReport, type HostAccess } from '../node-access.js';
import { identifyEditedHost } from './edited-addresses.js';

const HOSTS_AT_ONCE = 50;

export interface SeenHost {
  node: ClusterNode;
  report: NodeReport;
  health?: NodeHealth;
}

export interface SeenHosts {
  seen: SeenHost[];
  /** By record. */
  unreachable: Map<string, Obstacle>;
}

/** With `awaitsCommands`, a command that an earlier workflow left running ends first, so that its host is not seen half-way. */
export async function lookAtHosts(
  cluster: HostAccess,
  nodes: ClusterNode[],
  awaitsCommands: boolean,
): Promise<SeenHosts> {
  const unreachable = new Map<string, Obstacle>();
  const look = async (node: ClusterNode): Promise<SeenHost[]> => {
    try {
      if (node.state === 'Unavailable') {
        throw new Problem({
          remedy: 'wait',
          reason: HOST_GONE,
          message: `${cluster.name}/${node.name}: ${node.message ?? 'its host is gone.'}`,
        });
      }
      if (node.previousAddress) await identifyEditedHost(cluster, node);
      return await cluster.hosts.withHost(sshTargetOf(cluster, node), async (host) => {
        const report = await readReport(host, node, { awaitsCommand: awaitsCommands });
        refuseClone(report, node);
        return [{ node, report, health: report.member && (await host.node.health()) }];
      });
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      unreachable.set(node.record, error.toObstacle());
      return [];
    }
  };
  return { seen: (await mapConcurrently(HOSTS_AT_ONCE, nodes, look)).flat(), unreachable };
}

export function hostFactsByRecord(
  cluster: ClusterIdentity,
  settings: Settings,
  seen: SeenHost[],
  kubeNodes: KubeNode[],
): Map<string, HostFacts> {
  const ranges = settings.network === 'bridge' ? podRangesOf(kubeNodes) : [];
  const histories = seen.map(({ report }) => report.patches).filter(({ levels }) => levels.length > 1);
  return new Map(
    seen.map(({ node, report, health }) => {
      const own = ranges.find((range) => range.node === node.name);
      const routed = own !== undefined && isRouted(report, routesScript(own, rangesSeenFrom(report, ranges), settings));
      return [
        node.record,
        {
          ...hostFactsOf({ ...report, patches: withEarlierLevels(report.patches, histories) }, cluster, isMaster(node)),
          health,
          routed,
          awaitsAdoption: awaitsAdoption(report, settings.adopt?.identity),
        },
      ];
    }),
  );
}
