import { withAccepted, type SettingsRecord } from '../state/accepted.js';
import type { Encryption } from '../encryption.js';
import type { Observed, Goal, NodeRef } from '../state/observed.js';
import { DNS_FAULT, etcdFault, nodeFault } from '../gate/gate.js';
import { expectsNetwork, outerEndpoint, type Settings } from '../settings.js';
import { contentsDigestOf, digestsOf, recordOf, type SettingsHashes } from '../state/hashes.js';
import { newest } from '../../node/version.js';
import { wantedEncryption } from './encryption-stage.js';
import { patchesBegunOn } from './node-tasks.js';
import { joinedAmong, mastersOf, rosterOf, type Joined, type Roster } from './roster.js';

/** A target together with the settings themselves. */
export interface HashedSettings extends SettingsHashes {
  settings: Settings;
}

/** What every part of the planner starts from. */
export interface ClusterState extends Roster {
  goal: Goal;
  observed: Observed;
  /** What the spec asks for, and what the cluster is known to run well on. */
  wanted: HashedSettings;
  accepted: HashedSettings;
  /** The newest record, and the master that has it. Its serial is 0 while no master has one. */
  record: SettingsRecord;
  recordHolder?: NodeRef;
  /** The hashes of the accepted settings as they were applied. The server may have moved since. */
  applied: SettingsHashes['digests'];
}

export function clusterStateOf(goal: Goal, observed: Observed): ClusterState {
  const roster = rosterOf(goal, observed);
  // With no shared address there is only one master.
  const masters = goal.nodes.filter(({ controlPlane }) => controlPlane);
  const { record: first = '' } = mastersOf(roster.members)[0]?.node ?? masters[0] ?? {};
  const [dialled = '', ip] = [goal.addresses.get(first), observed.hosts.get(first)?.ip];

  const hashed = (source: SettingsHashes['source'], settings: Settings, server?: string): HashedSettings => {
    // SSH may reach a master over IPv6, but the cluster is IPv4.
    server ??= outerEndpoint(settings, dialled.includes(':') ? (ip ?? '') : dialled);
    const apiAddress = settings.controlPlaneEndpoint ? undefined : (settings.virtualIP?.address ?? ip);
    const digests = digestsOf(settings, { server, apiAddress, proxy: goal.inputs.proxy });
    const { version, encryption, proxyState, patchLevel, containerd } = settings;
    const contents = source === 'spec' ? contentsDigestOf(settings) : undefined;
    return {
      source,
      settings,
      version,
      server,
      apiAddress,
      digests,
      encryption,
      proxyState,
      patchLevel,
      containerd,
      reboot: goal.reboot,
      contents,
      request: goal.retry ?? '',
    };
  };
  const specified = hashed('spec', goal.settings);
  const recordHolders = mastersOf([...roster.members, ...joinedAmong(goal.leaving, observed)]);
  const [recordHolder] = recordHolders.toSorted((a, b) => (b.host.record?.serial ?? 0) - (a.host.record?.serial ?? 0));
  const record = recordOf(recordHolder?.host, goal.settings, specified.server);

  const running = newest(roster.members.map(({ membership }) => membership.newestVersion));
  const settings = {
    ...withAccepted(goal.settings, record.accepted),
    ...patchesBegunOn(roster.members, record.accepted),
    version: running ?? observed.lastVersion ?? specified.version,
  };
  const applied = hashed('accepted', settings, record.accepted.server).digests;
  const present = { ...roster, goal, observed, applied, record, recordHolder: recordHolder?.node };
  const wantedAt = (encryption?: Encryption): HashedSettings => hashed('spec', { ...goal.settings, encryption });
  const stage = wantedEncryption(present, (encryption) => wantedAt(encryption).digests.controlPlane);
  const kept = goal.keeps && { ...hashed('accepted', { ...settings, ...goal.keeps }), logins: goal.keeps.logins };
  return {
    ...present,
    wanted: kept ?? (stage ? wantedAt(stage) : specified),
    accepted: hashed(recordHolder ? 'accepted' : 'spec', settings),
  };
}

export function isWell({ node, host }: Joined, { observed, accepted }: ClusterState): boolean {
  const isReady = observed.cluster?.nodes.get(node.name)?.ready || !expectsNetwork(accepted.settings);
  return observed.cluster !== undefined && isReady && host.health?.kubelet.running !== false;
}

/** All that is wrong with the cluster, in the words that the node gate compares. */
export function faultsOf(clusterState: ClusterState): string[] {
  const { members, unreachable, observed, accepted } = clusterState;
  const unwell = members.filter((member) => !isWell(member, clusterState)).map(({ node }) => node);
  const notReady = [...(observed.cluster?.nodes ?? [])].filter(([, { ready }]) => !ready).map(([name]) => name);
  const hasNetwork = expectsNetwork(accepted.settings);
  return [
    ...new Set(
      [...[...unreachable, ...unwell].map(({ name }) => name), ...(hasNetwork ? notReady : [])].map(nodeFault),
    ),
    ...(observed.etcd ?? []).filter(({ healthy }) => !healthy).map(etcdFault),
    ...(hasNetwork && !observed.cluster?.dnsReady ? [DNS_FAULT] : []),
    ...(observed.cluster?.workloadFaults ?? []),
  ];
}

export function batchesOf(workers: Joined[], { goal, members }: ClusterState): Joined[][] {
  const { maxUnavailable } = goal.settings;
  const all = members.length - mastersOf(members).length;
  const size =
    typeof maxUnavailable === 'number'
      ? maxUnavailable
      : Math.max(1, Math.floor((parseInt(maxUnavailable) * all) / 100));
  return Array.from({ length: Math.ceil(workers.length / size) }, (_, index) =>
    workers.slice(index * size, (index + 1) * size),
  );
}
