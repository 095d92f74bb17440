import { bridgeFiles, podRangesOf, ROUTES_UNIT, routesScript, type PodRange } from '../../../domain/kubeadm/bridge.js';
import { PATHS } from '../../../domain/kubeadm/paths.js';
import type { StepContext } from '../../../domain/kubeadm/step-context.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { NODES } from '../../../domain/resource/builtin.js';
import { listSome } from '../../../domain/resource/text.js';
import { sh } from '../../../domain/ssh/shell.js';
import { mapConcurrently } from '../../../adapters/concurrently.js';
import { withCluster } from '../cluster-access.js';
import { withMember, waitUntil, type Clients } from '../node-access.js';

/** The `bridge` network: each node gets a bridge for its own pods, and a route to every other node's. */
export async function routePods(clients: Clients, site: StepContext, nodes: ClusterNode[]): Promise<void> {
  let ranges: PodRange[] = [];
  await withCluster(clients, site, ({ cluster }) =>
    waitUntil({ reason: 'PodSubnetMissing', seconds: 90 }, async () => {
      const kubeNodes = await cluster.list(NODES);
      ranges = podRangesOf(kubeNodes);
      const lacking = nodes.map(({ name }) => name).filter((name) => !ranges.some(({ node }) => node === name));
      if (lacking.length === 0) return undefined;
      return `${listSome(lacking)} got no part of ${site.settings.podSubnet}. It may have no free /24 left.`;
    }),
  );
  await mapConcurrently(Infinity, nodes, (node) => routeNode(clients, site, node, ranges));
}

function routeNode(clients: Clients, site: StepContext, node: ClusterNode, ranges: PodRange[]): Promise<void> {
  return withMember(clients, site, node, async ({ host, report }) => {
    const own = ranges.find((range) => range.node === node.name);
    const script = own && routesScript(own, ranges, site.settings);
    if (!script || report.routes === script.trim()) return;
    const what = 'Adding the pod routes, which needs all nodes on one layer-2 segment,';
    await host.check(script, { what, reason: 'RoutingFailed' });
    for (const [path, text] of Object.entries(bridgeFiles(own))) await host.writeFile(path, text);
    const timer = `${ROUTES_UNIT}.timer`;
    await host.check(sh`systemctl is-active --quiet ${timer} || systemctl enable --now ${timer}`, {
      what: 'Starting a timer',
    });
    // Last, since it is also the sign that this step is done.
    await host.writeFile(PATHS.routes, script);
  });
}
