import { adoptionRefused } from '../../../domain/kubeadm/adoption/refusals.js';
import type { Observed, Goal, HostFacts } from '../../../domain/kubeadm/state/observed.js';
import { goalOf } from '../../../domain/kubeadm/state/goal.js';
import { installStateOf } from '../../../domain/kubeadm/hosts/install-state.js';
import { loginEndOf } from '../../../domain/kubeadm/kubeconfig.js';
import { labelsAndTaintsByNode } from '../../../domain/kubeadm/spec/labels-and-taints.js';
import { rosterOf, runtimesOf } from '../../../domain/kubeadm/plan/roster.js';
import { clusterStateOf } from '../../../domain/kubeadm/plan/cluster-state.js';
import { isMaster, type ClusterIdentity } from '../../../domain/kubeadm/steps/context.js';
import { isOlder, newest } from '../../../domain/node/version.js';
import { isGated } from '../../../domain/provisioning/fleet-schema.js';
import { fleetSpecOf } from '../../../domain/provisioning/fleet-spec.js';
import type { HeldCluster } from '../../../domain/provisioning/installer.js';
import type { Provisioning } from '../../../domain/provisioning/schema.js';
import { digestOf } from '../../../domain/resource/names.js';
import { Problem } from '../../../domain/resource/problem.js';
import { redact } from '../../../domain/ssh/redact.js';
import { checkAdoption } from '../adoption/adopt.js';
import { brokenManifestsOf, objectionToEdit } from './ask-kubeadm.js';
import { readChartOrder } from '../chart-order.js';
import {
  assertSecretIsOurs,
  readProxy,
  readStoredKubeconfig,
  readUserManifests,
  type StoredKubeconfig,
} from '../inputs.js';
import { lookAtCluster } from './look-at-cluster.js';
import { hostFactsByRecord, lookAtHosts, type SeenHost } from './look-at-hosts.js';
import type { Clients } from '../node-access.js';
import { readSpecContents } from '../node-contents.js';
import { assertNoBackups } from '../backup/off-site.js';

const API_RESTART_SECONDS = 30;

export interface Survey {
  goal: Goal;
  observed: Observed;
  seen: SeenHost[];
  /** Hashes of what each ConfigMap of manifests holds, and of each chart's values from a Secret. */
  contents: Record<'manifests' | 'secretValues', Record<string, string>>;
}

/**
 * Reads the hosts, the cluster on them and the objects that the spec refers to. It changes none of them. A `preview`
 * waits for nothing, and dials no host that it has facts for.
 */
export async function survey(
  clients: Clients,
  provisioning: Provisioning,
  held: HeldCluster,
  preview?: Map<string, HostFacts>,
): Promise<Survey> {
  const { revision, name, ssh } = held;
  const goal = goalOf(provisioning, held, Date.now());
  const stored = await readStoredKubeconfig(clients.api, revision.namespace, name);
  const { identity: known = stored.identity, version: lastVersion } = provisioning.status?.kubeadm ?? {};
  const unproven = { revision, name, ssh, hosts: clients.hosts };
  const toDial = [...held.nodes, ...held.leaving].filter(({ record }) => !preview?.has(record));
  const { seen, unreachable } = await lookAtHosts(unproven, toDial, !preview);
  // The worker may have died before it could record the CA of a master that this Provisioning has made.
  const identity =
    known ?? membersAmong(seen, { ...unproven, identity: goal.settings.adopt?.identity })[0]?.report.identity;
  const access = { ...unproven, identity };

  const masters = membersAmong(seen, access).filter(({ node }) => isMaster(node) && held.nodes.includes(node));
  const isChanging = masters.some(({ report }) => report.changes.some(({ state }) => state !== 'passed'));
  const patience = preview || isChanging ? 0 : API_RESTART_SECONDS;
  const { kubeNodes, ...live } = await lookAtCluster(
    access,
    masters.map(({ node }) => node),
    { labelling: labelsAndTaintsByNode(provisioning), settings: goal.settings },
    patience,
  );
  const hosts = new Map([...hostFactsByRecord(access, goal.settings, seen, kubeNodes), ...(preview ?? [])]);
  const kubeconfig = stored.credentials && {
    server: stored.credentials.server,
    endsAt: loginEndOf(stored.credentials) ?? 0,
  };
  const observed: Observed = { now: Date.now(), identity, lastVersion, hosts, unreachable, kubeconfig, ...live };
  // Each by itself, since a restore goes on beside a refusal and needs the contents.
  const found: Survey = { goal, observed, seen, contents: { manifests: {}, secretValues: {} } };
  await orRefuse(goal, () => addInputs(clients, found, access, stored));
  await orRefuse(goal, () => addContents(clients, goal, observed, revision.namespace));

  if (isGated(fleetSpecOf(provisioning))) keepVersionsReached(goal, observed);
  const clusterState = clusterStateOf(goal, observed);
  await orRefuse(goal, async () => {
    const scope = { ...access, ...clusterState.wanted, api: clients.api };
    for (const chart of Object.keys(goal.settings.charts ?? {})) {
      const order = await readChartOrder(scope, chart);
      (goal.inputs.charts ??= {})[chart] = order.goal;
      if (order.secretDigest) found.contents.secretValues[chart] = order.secretDigest;
    }
    const isBlank =
      !identity && !goal.settings.adopt && !seen.some(({ node, report }) => isMaster(node) && report.member);
    if (isBlank && !preview?.size) await assertNoBackups(clients.api, access, goal.settings.backup?.s3);
  });
  await orRefuse(goal, async () => {
    const { adopt } = goal.settings;
    if (adopt && identity && adopt.identity !== identity)
      throw new Problem(
        adoptionRefused([
          `This Provisioning's cluster has the CA ${identity}. Set spec.kubeadm.adopt.identity to that.`,
        ]),
      );
    const own = seen.filter(({ node }) => held.nodes.includes(node));
    const isDue =
      own.length === held.nodes.length &&
      !held.awaitsHosts &&
      own.some(({ node }) => hosts.get(node.record)?.awaitsAdoption);
    if (isDue) await checkAdoption(access, goal.settings, own);
  });
  if (masters[0]) goal.refusal ??= await objectionToEdit(access, masters[0], clusterState);
  for (const master of masters) {
    const host = hosts.get(master.node.record);
    if (host) host.brokenManifests = await brokenManifestsOf(access, master, host, clusterState);
  }
  return found;
}

/** A revert for a whole fleet must not stall the clusters that cannot follow it. */
function keepVersionsReached(goal: Goal, observed: Observed): void {
  const { members } = rosterOf(goal, observed);
  const { settings } = goal;
  const beyond = (wanted: string | undefined, running: string[]): string | undefined =>
    wanted && newest(running.filter((version) => isOlder(wanted, version)));
  const running = [...members.map(({ membership }) => membership.newestVersion), observed.lastVersion ?? []].flat();
  goal.irreversible = {
    version: beyond(settings.version, running),
    containerd: beyond(settings.containerd?.version, runtimesOf(members)),
  };
  // Kubernetes must end on one version, while containerd's may differ from node to node.
  settings.version = goal.irreversible.version ?? settings.version;
}

function membersAmong(seen: SeenHost[], cluster: ClusterIdentity): SeenHost[] {
  return seen.filter(({ report }) => installStateOf(report, cluster) === 'member');
}

/** A fault here is a refusal and is not thrown, since it must not keep certificates from being renewed. */
async function orRefuse(goal: Goal, read: () => Promise<void>): Promise<void> {
  try {
    await read();
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    goal.refusal ??= error.toObstacle();
  }
}

async function addInputs(
  { api }: Clients,
  { goal, observed, contents }: Survey,
  { revision: { namespace }, identity }: ClusterIdentity,
  stored: StoredKubeconfig,
): Promise<void> {
  const proxy = await readProxy(api, namespace, goal.settings);
  goal.inputs.proxy = proxy?.version;
  goal.settings.proxyState = proxy && { version: proxy.version, digest: proxy.digest };
  const { digest, objects, byName } = await readUserManifests(api, namespace, goal.settings);
  const { manifests: applied, network } = observed.cluster ?? {};
  // A newer Flannel of ours starts no change. It comes with the user's next manifests.
  goal.inputs.manifests = network && applied === digestOf([network, objects]) ? applied : digest;
  contents.manifests = byName;
  assertSecretIsOurs(stored, identity);
}

async function addContents({ api }: Clients, goal: Goal, observed: Observed, namespace: string): Promise<void> {
  const { hashes, secretWords } = await readSpecContents(api, namespace, goal.settings);
  goal.settings = { ...goal.settings, ...hashes };
  if (secretWords.length) for (const host of observed.hosts.values()) conceal(host, secretWords);
}

/** A component that refuses a file may quote it. */
function conceal({ changes, health }: HostFacts, secrets: string[]): void {
  for (const change of changes) change.words = redact(change.words, secrets);
  for (const process of health ? [health.kubelet, health.containerd, ...Object.values(health.pods)] : [])
    if (process) process.lastLog = redact(process.lastLog, secrets);
}
