import { recordKeyOf, standingOf } from '../../../domain/charts/record.js';
import { hashOf, keyedHash, nodeValuesOf, type KeyedHash, type Values } from '../../../domain/fleet/values.js';
import { commonLevel, hasLevel } from '../../../domain/kubeadm/plan/node-tasks.js';
import { mastersOf, runtimesOf } from '../../../domain/kubeadm/plan/roster.js';
import type { ClusterState } from '../../../domain/kubeadm/plan/cluster-state.js';
import { isBehindPin } from '../../../domain/kubeadm/patching/runtime-pin.js';
import { oldest } from '../../../domain/node/version.js';
import { digestsOf } from '../../../domain/kubeadm/state/hashes.js';
import type { KubeadmStatus } from '../../../domain/provisioning/kubeadm-schema.js';
import type { ChartSpec } from '../../../domain/provisioning/production-schema.js';
import { digestOf } from '../../../domain/resource/names.js';
import type { Settings } from '../../../domain/kubeadm/settings.js';
import type { Survey } from './survey.js';

const PER_NODE = ['os.patchLevel', 'containerd.version', 'containerd.package'];

/** The held settings that the spec asks for and, if that is known, those that the cluster runs on. */
export async function readValues(
  { goal, observed, contents }: Survey,
  clusterState: ClusterState,
  status: KubeadmStatus,
  readKey: () => Promise<string>,
): Promise<{ wanted: Values; running?: Values }> {
  const { settings } = goal;
  const accepted = {
    ...clusterState.accepted.settings,
    version: status.version ?? clusterState.accepted.version,
    encryptSecrets: status.encryptionKey !== undefined,
    proxyState: acceptedProxyOf(clusterState),
    ...patchesOnAll(clusterState),
  };
  const hasSecrets =
    [settings, accepted].some(({ fileHashes, proxyState }) => fileHashes ?? proxyState) ||
    Object.keys(contents.secretValues).length > 0;
  const keyed = keyedHash(hasSecrets ? await readKey() : '');
  const wanted = nodeValuesOf(settings, keyed);
  const known = status.values?.running;
  // The values of a cluster that was last seen before its first master ran say nothing of what it runs now.
  const remembered = known?.version === undefined ? undefined : { ...known };
  const running = clusterState.recordHolder ? nodeValuesOf(accepted, keyed) : remembered;
  // The node that is away may be the one that lacks them.
  if (running && known && clusterState.unreachable.length > 0)
    for (const path of PER_NODE)
      if (known[path] === undefined) delete running[path];
      else running[path] = known[path];
  // The rest of such an upgrade is no change, or its halt would hold the revert of everything else.
  if (goal.irreversible?.version && running?.version) wanted.version = running.version;

  /** The cluster knows only whether it has these as a whole. The status knows what it had before. */
  const add = (prefix: string, values: Values, isCurrent: boolean): void => {
    Object.assign(wanted, values);
    if (!clusterState.recordHolder || !running) return;
    const before = Object.fromEntries(Object.entries(known ?? {}).filter(([path]) => path.startsWith(prefix)));
    if (!observed.cluster) Object.assign(running, known ? before : values);
    else if (isCurrent) Object.assign(running, values);
    else if (digestOf(before) !== digestOf(values)) Object.assign(running, before);
  };
  const manifests = Object.entries(contents.manifests).map(([name, digest]) => [`manifests.${name}`, hashOf(digest)]);
  const isApplied = !goal.inputs.manifests || goal.inputs.manifests === observed.cluster?.manifests;
  add('manifests.', Object.fromEntries(manifests) as Values, isApplied);
  for (const [name, spec] of Object.entries(settings.charts ?? {})) {
    const [record, order] = [observed.cluster?.charts?.[recordKeyOf(name, spec)], goal.inputs.charts?.[name]];
    const isCurrent =
      standingOf(spec, order, record) === 'done' || (!spec.uninstall && record?.proven === order?.digest);
    add(`charts.${name}.`, chartValuesOf(name, spec, contents.secretValues[name], keyed), isCurrent);
  }
  return { wanted, running };
}

function patchesOnAll({ accepted: { patchLevel }, record, members }: ClusterState): Partial<Settings> {
  const pin = record.accepted.containerd;
  const lagging = pin && members.filter(({ host }) => isBehindPin(host.system, pin));
  const version = oldest(runtimesOf(lagging ?? []));
  const hasAll = patchLevel === undefined || members.every((member) => hasLevel(member, patchLevel));
  return { patchLevel: hasAll ? patchLevel : commonLevel(members), containerd: version ? { version } : pin };
}

/** A record of the first release does not say. A proxy that such a cluster has is taken for the spec's. */
export function acceptedProxyOf({ accepted, members, goal }: ClusterState): Settings['proxyState'] {
  const without = digestsOf(accepted.settings, accepted).host;
  const hasNone = mastersOf(members).some(({ host }) => host.preparation === without);
  return accepted.settings.proxyState ?? (hasNone ? undefined : goal.settings.proxyState);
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
