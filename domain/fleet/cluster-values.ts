import { recordKeyOf, standingOf } from '../charts/record.js';
import type { ChartSpec } from '../charts/schema.js';
import { poolNameOf, type Settings } from '../features/pools.js';
import { heldValuesOf } from '../features/settings.js';
import { isBehindPin } from '../kubeadm/patching/runtime-pin.js';
import { acceptedProxyOf, type ClusterState } from '../kubeadm/plan/cluster-state.js';
import { commonLevel, hasLevel } from '../kubeadm/plan/node-tasks.js';
import { runtimesOf } from '../kubeadm/plan/roster.js';
import type { Goal } from '../kubeadm/state/goal.js';
import type { Observed } from '../kubeadm/state/observed.js';
import { versionsReached } from '../kubeadm/state/with-inputs.js';
import { oldest } from '../node/version.js';
import type { KubeadmStatus, Member } from '../provisioning/kubeadm-schema.js';
import type { Provisioning } from '../provisioning/schema.js';
import { leavesOf, without } from '../resource/documents.js';
import { digestOf } from '../resource/names.js';
import { hashOf, nodeValuesOf, type KeyedHash, type Values } from './values.js';

/** One look at a cluster: its spec and inputs, and what its hosts and its API have shown. */
export interface Look {
  provisioning: Provisioning;
  goal: Goal;
  observed: Observed;
  /** Hashes of what each ConfigMap of manifests holds, and of each chart's values from a Secret. */
  contents: Record<'manifests' | 'secretValues', Record<string, string>>;
  /** What stands for the present passwords of the accepted settings. */
  refreshed: Partial<Settings>;
  /** The cluster was taken back or restored, and so has a past. */
  isInherited: boolean;
}

const PER_NODE = ['os.patchLevel', 'containerd.version', 'containerd.package'];

/** Whether any of the values comes from a Secret, and so needs the key. */
export function hasSecretValues({ goal, contents }: Look, { accepted }: ClusterState): boolean {
  const hasSecrets = (settings: Settings): boolean => leavesOf(heldValuesOf(settings).secret).length > 0;
  return [goal.settings, accepted.settings].some(hasSecrets) || Object.keys(contents.secretValues).length > 0;
}

/** The held settings that the spec asks for and, if that is known, those that the cluster runs on. */
export function clusterValuesOf(
  look: Look,
  clusterState: ClusterState,
  status: KubeadmStatus,
  keyed: KeyedHash,
): { wanted: Values; running?: Values } {
  const { provisioning, goal, observed } = look;
  const { members = [] } = status;
  // A node that has yet to join takes its pool along, which is no change.
  const poolsBy = (poolOfMember: (member: Member) => string | undefined): Settings['nodePools'] =>
    Object.fromEntries(
      members
        .filter(({ record }) => goal.nodes.some((node) => node.record === record))
        .flatMap((member) => (poolOfMember(member) === undefined ? [] : [[member.name, poolOfMember(member) ?? '']])),
    );
  const wanted = nodeValuesOf(
    { ...goal.settings, nodePools: poolsBy(({ name }) => poolNameOf(goal.settings, name)) },
    keyed,
  );
  const accepted = {
    ...clusterState.accepted.settings,
    version: status.version ?? clusterState.accepted.version,
    encryptSecrets: status.encryptionKey !== undefined,
    proxyState: acceptedProxyOf(clusterState),
    nodePools: poolsBy(({ pool }) => pool),
    ...patchesOnAll(clusterState),
  };
  const known = status.values?.running;
  const running = runningValuesOf(clusterState, nodeValuesOf(accepted, keyed), known);
  // An upgrade that the spec has withdrawn is finished all the same. As a change, its halt would hold every other revert.
  if (versionsReached(provisioning, goal, observed).version && running?.version) wanted.version = running.version;

  for (const addOn of addOnValuesOf(look, keyed)) {
    Object.assign(wanted, addOn.values);
    if (clusterState.recordHolder && running) Object.assign(running, runningAddOnOf(addOn, observed, known));
  }
  return { wanted, running };
}

function runningValuesOf(
  { recordHolder, unreachable }: ClusterState,
  accepted: Values,
  known: Values | undefined,
): Values | undefined {
  // With no master to ask, the status has to do. It has no version if it dates from before the install.
  if (!recordHolder) return known?.version === undefined ? undefined : { ...known };
  if (!known || unreachable.length === 0) return accepted;
  // The node that is away may be the one that lacks these.
  const perNode = Object.entries(known).filter(([path]) => PER_NODE.includes(path));
  return { ...(without(accepted, ...PER_NODE) as Values), ...Object.fromEntries(perNode) };
}

/** The manifests, or one chart. The cluster knows only whether it has all of their values. */
interface AddOn {
  prefix: string;
  values: Values;
  isCurrent: boolean;
}

function addOnValuesOf({ goal, observed: { cluster }, contents }: Look, keyed: KeyedHash): AddOn[] {
  const manifests = Object.entries(contents.manifests).map(([name, digest]) => [`manifests.${name}`, hashOf(digest)]);
  const isApplied = !goal.inputs.manifests || goal.inputs.manifests === cluster?.manifests;
  const charts = Object.entries(goal.settings.charts ?? {}).map(([name, spec]) => {
    const [record, order] = [cluster?.charts?.[recordKeyOf(name, spec)], goal.inputs.charts?.[name]];
    const isCurrent =
      standingOf(spec, order, record) === 'done' || (!spec.uninstall && record?.proven === order?.digest);
    return {
      prefix: `charts.${name}.`,
      values: chartValuesOf(name, spec, contents.secretValues[name], keyed),
      isCurrent,
    };
  });
  return [{ prefix: 'manifests.', values: Object.fromEntries(manifests) as Values, isCurrent: isApplied }, ...charts];
}

/** Where the cluster does not have the wanted values, the status says what it had before. */
function runningAddOnOf(
  { prefix, values, isCurrent }: AddOn,
  { cluster }: Observed,
  known: Values | undefined,
): Values {
  const before = Object.fromEntries(Object.entries(known ?? {}).filter(([path]) => path.startsWith(prefix)));
  if (!cluster) return known ? before : values;
  if (isCurrent) return values;
  return digestOf(before) === digestOf(values) ? {} : before;
}

function patchesOnAll({ accepted: { patchLevel }, record, members }: ClusterState): Partial<Settings> {
  const pin = record.accepted.containerd;
  const lagging = pin && members.filter(({ host }) => isBehindPin(host.system, pin));
  const version = oldest(runtimesOf(lagging ?? []));
  const hasAll = patchLevel === undefined || members.every((member) => hasLevel(member, patchLevel));
  return { patchLevel: hasAll ? patchLevel : commonLevel(members), containerd: version ? { version } : pin };
}

/** Each top-level key is a value of its own, so that sites with values of their own still share a new version. */
function chartValuesOf(name: string, spec: ChartSpec, secretValues: string | undefined, keyed: KeyedHash): Values {
  const { chart, repository, version, namespace, values = {}, uninstall } = spec;
  const fields = uninstall
    ? Object.entries({ uninstall })
    : [
        ...Object.entries({
          chart,
          repository,
          version,
          namespace,
          valuesSecretName: secretValues && keyed(secretValues),
        }),
        ...Object.entries(values).map(([key, value]) => [`values.${key}`, value] as const),
      ];
  return Object.fromEntries(
    fields
      .filter(([, value]) => value !== undefined)
      .map(([field, value]) => [`charts.${name}.${field}`, hashOf(value)]),
  );
}
