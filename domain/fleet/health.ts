import { describeFault, DNS_FAULT, etcdFault, nodeFault, partsOf } from '../kubeadm/gate/faults.js';
import type { Observed } from '../kubeadm/state/observed.js';
import type { FleetSpec } from '../provisioning/fleet-schema.js';
import { shortHash } from '../resource/names.js';
import type { Condition } from '../resource/status.js';
import { listSome } from '../resource/text.js';

export const HEALTHY = 'Healthy';
export const WORKLOAD_MISSING = 'WorkloadMissing';

export type Health = Pick<Condition, 'status' | 'reason' | 'message'>;

const DEFAULT_INTERVAL_MS = 15 * 60_000;

export const SILENCE: Health = {
  status: 'Unknown',
  reason: 'SiteUnreachable',
  message: 'No master answers over SSH, so nothing is known of the cluster.',
};

/** For a site that answers. The message holds nothing that would differ from one look to the next. */
export function healthOf({ cluster, etcd = [] }: Pick<Observed, 'cluster' | 'etcd'>, hasNetwork: boolean): Health {
  const notReady = [...(cluster?.nodes ?? [])].filter(([, { ready }]) => !ready).map(([name]) => nodeFault(name));
  const ofPods = cluster && hasNetwork ? [...notReady, ...(cluster.dnsReady ? [] : [DNS_FAULT])] : [];
  const ofWorkloads = cluster?.workloadFaults ?? [];
  const findings = [
    ...(cluster ? [] : ['no API server answers']),
    ...etcd.filter(({ healthy }) => !healthy).map((member) => describeFault(etcdFault(member))),
    ...new Set(etcd.flatMap(({ alarm }) => (alarm ? `etcd has the alarm ${alarm}` : []))),
    ...[...ofPods, ...ofWorkloads].map(describeFault),
  ];
  const missing = ofWorkloads.filter((fault) => partsOf(fault).kind === 'workloadMissing');
  const reason = missing.length === findings.length ? WORKLOAD_MISSING : 'ClusterUnhealthy';
  return findings.length
    ? { status: 'False', reason, message: `${listSome(findings, 10, '; ')}.` }
    : { status: 'True', reason: 'ClusterHealthy', message: 'Nothing that is looked at is down.' };
}

/** Nothing for a cluster that gets only the daily look of its own workflow. */
export function lookIntervalOf({ rollout, maintenance, health }: FleetSpec): number | undefined {
  return (rollout ?? maintenance ?? health) ? (health?.interval ?? DEFAULT_INTERVAL_MS) || undefined : undefined;
}

/** Whether a cluster's turn falls in the tick that ends `at`. Its name places that turn within the interval. */
export function isLookDue(key: string, interval: number, { at, tickMs }: { at: number; tickMs: number }): boolean {
  const offset = parseInt(shortHash(key), 16) % interval;
  return Math.floor((at - offset) / interval) !== Math.floor((at - tickMs - offset) / interval);
}
