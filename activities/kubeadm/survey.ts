import { adoptionRefused } from '../../domain/kubeadm/adoption/refusals.js';
import type { Facts, Goal, HostFacts } from '../../domain/kubeadm/facts.js';
import { goalOf } from '../../domain/kubeadm/goal.js';
import { installStateOf } from '../../domain/kubeadm/install-state.js';
import { loginEndOf } from '../../domain/kubeadm/kubeconfig.js';
import { marksByName } from '../../domain/kubeadm/marks.js';
import { situationOf } from '../../domain/kubeadm/plan/situation.js';
import { isMaster, type ClusterIdentity } from '../../domain/kubeadm/step-context.js';
import type { HeldCluster } from '../../domain/provisioning/installer.js';
import type { Provisioning } from '../../domain/provisioning/schema.js';
import { Problem } from '../../domain/resource/problem.js';
import { redact } from '../../domain/ssh/redact.js';
import { checkAdoption } from './adoption/adopt.js';
import { brokenManifestsOf, objectionToEdit } from './ask-kubeadm.js';
import { readChartOrder } from './chart-order.js';
import {
  assertSecretIsOurs,
  readProxy,
  readStoredKubeconfig,
  readUserManifests,
  type StoredKubeconfig,
} from './inputs.js';
import { lookAtCluster } from './look-at-cluster.js';
import { hostFactsByRecord, lookAtHosts, type SeenHost } from './look-at-hosts.js';
import type { Clients } from './node-access.js';
import { readSpecContents } from './node-contents.js';
import { assertNoBackups } from './off-site.js';

const API_RESTART_SECONDS = 30;

export interface Survey {
  goal: Goal;
  facts: Facts;
  seen: SeenHost[];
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
    { marks: marksByName(provisioning), settings: goal.settings },
    patience,
  );
  const hosts = new Map([...hostFactsByRecord(access, goal.settings, seen, kubeNodes), ...(preview ?? [])]);
  const kubeconfig = stored.credentials && {
    server: stored.credentials.server,
    endsAt: loginEndOf(stored.credentials) ?? 0,
  };
  const facts: Facts = { now: Date.now(), identity, lastVersion, hosts, unreachable, kubeconfig, ...live };
  // Each by itself, since a restore goes on beside a refusal and needs the contents.
  await orRefuse(goal, () => addInputs(clients, goal, access, stored));
  await orRefuse(goal, () => addContents(clients, goal, facts, revision.namespace));

  const situation = situationOf(goal, facts);
  await orRefuse(goal, async () => {
    const scope = { ...access, ...situation.wanted, api: clients.api };
    for (const chart of Object.keys(goal.settings.charts ?? {}))
      (goal.inputs.charts ??= {})[chart] = (await readChartOrder(scope, chart)).goal;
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
  if (masters[0]) goal.refusal ??= await objectionToEdit(access, masters[0], situation);
  for (const master of masters) {
    const host = hosts.get(master.node.record);
    if (host) host.brokenManifests = await brokenManifestsOf(access, master, host, situation);
  }
  return { goal, facts, seen };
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
  goal: Goal,
  { revision: { namespace }, identity }: ClusterIdentity,
  stored: StoredKubeconfig,
): Promise<void> {
  goal.inputs.proxy = (await readProxy(api, namespace, goal.settings))?.version;
  goal.inputs.manifests = (await readUserManifests(api, namespace, goal.settings)).digest;
  assertSecretIsOurs(stored, identity);
}

async function addContents({ api }: Clients, goal: Goal, facts: Facts, namespace: string): Promise<void> {
  const { hashes, secretWords } = await readSpecContents(api, namespace, goal.settings);
  goal.settings = { ...goal.settings, ...hashes };
  if (secretWords.length) for (const host of facts.hosts.values()) conceal(host, secretWords);
}

/** A component that refuses a file may quote it. */
function conceal({ changes, health }: HostFacts, secrets: string[]): void {
  for (const change of changes) change.words = redact(change.words, secrets);
  for (const process of health ? [health.kubelet, health.containerd, ...Object.values(health.pods)] : [])
    if (process) process.lastWords = redact(process.lastWords, secrets);
}
