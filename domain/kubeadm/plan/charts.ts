import { chartOrder } from '../../charts/order.js';
import { recordKeyOf, standingOf, type ChartRecord, type Standing } from '../../charts/record.js';
import type { Obstacle } from '../../resource/problem.js';
import { refusal } from '../spec/refused-edits.js';
import type { HashedSettings } from '../state/hashes.js';
import type { ClusterState } from './cluster-state.js';
import type { Draft } from './draft.js';

interface Chart {
  name: string;
  after: string[];
  uninstall?: boolean;
  record?: ChartRecord;
  standing: Standing | 'held';
}

/** In their order. Work that has begun is never held, so that no release is left pending or half rolled back. */
function chartsOf({ goal, observed, members, unreachable }: ClusterState, chosen: HashedSettings): Chart[] {
  const { charts: specs = {} } = chosen.settings;
  // With a node down no DaemonSet rolls out, and a good chart would be rolled back for it.
  const hasDeadNode = unreachable.length > 0 || members.some(({ host }) => host.health?.kubelet.running === false);
  const charts: Chart[] = [];
  for (const name of chartOrder(specs)) {
    const spec = specs[name];
    if (!spec) continue;
    const record = observed.cluster?.charts?.[recordKeyOf(name, spec)];
    const wanted = goal.inputs.charts?.[name];
    const standing = standingOf(spec, wanted, record);
    const hasBegun =
      !spec.uninstall &&
      (record?.state === 'rollingBack' || (record?.state === 'changing' && record.digest === wanted?.digest));
    const isBlocked = charts.some(
      (other) => spec.after.includes(other.name) && ['failed', 'late', 'held'].includes(other.standing),
    );
    // Charts are part of a change, which is taken whole or not at all.
    const isHeld = standing === 'due' && !hasBegun && (chosen.source === 'accepted' || hasDeadNode || isBlocked);
    charts.push({ ...spec, name, record, standing: isHeld ? 'held' : standing });
  }
  return charts;
}

/**
 * A chart is waited for only when another needs it, or at the end, since a later one may be the pod network. Gives the
 * failure that stands, if one does.
 */
export function planCharts(draft: Draft, clusterState: ClusterState, chosen: HashedSettings): Obstacle | undefined {
  const { cluster } = clusterState.observed;
  const charts = chartsOf(clusterState, chosen);
  const those = (standing: Chart['standing']): Chart[] => charts.filter((chart) => chart.standing === standing);
  const pending = new Set(those('installed'));
  const awaitCharts = (wanted: Chart[]): void => {
    for (const chart of wanted)
      if (pending.delete(chart)) draft.add('charts', { kind: 'awaitChart', name: chart.name });
  };
  for (const chart of those('due').filter(({ uninstall }) => !uninstall)) {
    awaitCharts(charts.filter(({ name }) => chart.after.includes(name)));
    draft.add('charts', { kind: 'installChart', name: chart.name });
    pending.add(chart);
  }

  const { reason, message = '' } = those('failed')[0]?.record?.failure ?? {};
  const obstacle = reason ? refusal(reason, message) : undefined;
  // Upgrades first, since a broken one hurts until it is rolled back.
  awaitCharts(charts.filter(({ record }) => record?.proven));
  // One that has never worked may be the network, and then nothing that is waited for would come.
  if (those('failed').some(({ record }) => !record?.proven) && !cluster?.dnsReady) draft.stopAt(obstacle);
  awaitCharts(charts);
  // The wait for a late one ends the pass, so all other work goes first, unless that needs the network.
  for (const { name } of those('late'))
    draft.add(cluster?.dnsReady ? 'upkeep' : 'charts', { kind: 'awaitChart', name });

  // What is removed may be needed until its replacement works.
  if (obstacle || those('late').length > 0 || those('held').length > 0) return obstacle;
  planRemovals(draft, those('due'), chosen, cluster?.hasKubeProxy);
  return undefined;
}

function planRemovals(draft: Draft, due: Chart[], { source, settings }: HashedSettings, hasKubeProxy?: boolean): void {
  for (const { name } of due.filter(({ uninstall }) => uninstall).toReversed())
    draft.add('charts', { kind: 'uninstallChart', name });
  if (source === 'spec' && settings.kubeProxy === false && hasKubeProxy)
    draft.add('charts', { kind: 'removeKubeProxy' });
}
