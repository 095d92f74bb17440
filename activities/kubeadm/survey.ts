import { setTimeout as sleep } from 'node:timers/promises';
import type { Facts, Goal, HostFacts, NodeRef } from '../../domain/kubeadm/facts.js';
import { installStateOf } from '../../domain/kubeadm/install-state.js';
import { loginEndOf } from '../../domain/kubeadm/kubeconfig.js';
import { marksOf, type Marks } from '../../domain/kubeadm/marks.js';
import { outerEndpoint, type Settings } from '../../domain/kubeadm/settings.js';
import { isMaster, type StepContext } from '../../domain/kubeadm/step-context.js';
import type { Cluster, ClusterNode } from '../../domain/provisioning/cluster.js';
import type { NodeSpec } from '../../domain/provisioning/nodes.js';
import { digestOf } from '../../domain/resource/names.js';
import { Problem, type Obstacle } from '../../domain/resource/problem.js';
import { gatherReports, hostFactsFor, readLiveCluster, unrecordedIdentity, type Reports } from './gather-facts.js';
import {
  assertSecretIsOurs,
  readProxy,
  readStoredKubeconfig,
  readUserManifests,
  type StoredKubeconfig,
} from './inputs.js';
import type { Clients } from './node-access.js';

const RESTART_MS = 30_000;

export interface Request {
  cluster: Cluster;
  settings: Settings;
  nodes: NodeSpec[];
  /** From the status. */
  identity?: string;
  restore?: string;
  /** For `metalflow plan`, which waits for nothing and dials no host that it has `assumed` facts for. */
  preview?: { assumed: Map<string, HostFacts> };
}

export interface Findings extends Reports {
  goal: Goal;
  facts: Facts;
  site: StepContext;
  marks: Map<string, Marks>;
}

const refTo = (node: ClusterNode): NodeRef => ({ name: node.name, record: node.record, controlPlane: isMaster(node) });

/** Reads the hosts, the cluster on them and the objects that the spec refers to. It changes none of them. */
export async function survey(clients: Clients, request: Request): Promise<Findings> {
  const { cluster, settings, restore } = request;
  const { revision, name, ssh } = cluster;
  const marks = new Map(request.nodes.map((node) => [node.name, marksOf(node)]));
  const stored = await readStoredKubeconfig(clients.api, revision.namespace, name);
  const { assumed = new Map<string, HostFacts>() } = request.preview ?? {};
  const toDial = { ...cluster, nodes: cluster.nodes.filter(({ record }) => !assumed.has(record)) };
  const found = await gatherReports(clients, toDial, !request.preview);
  const identity = request.identity ?? stored.identity ?? unrecordedIdentity(cluster, found);
  const owner = { revision, name, ssh, identity };

  const masters = cluster.nodes.filter(isMaster);
  const joined = masters.filter(({ record }) => {
    const report = found.reports.get(record);
    return report && installStateOf(report, owner) === 'member';
  });
  let live = await readLiveCluster(clients, owner, joined, marks);
  // An API server that the last step has restarted is no outage.
  const deadline = Date.now() + (request.preview || joined.length === 0 ? 0 : RESTART_MS);
  while (!live && Date.now() < deadline)
    live = await sleep(3000).then(() => readLiveCluster(clients, owner, joined, marks));
  const hosts = new Map([...hostFactsFor({ ...cluster, identity }, settings, found, live), ...assumed]);

  // With no shared address there is only one master. SSH may reach it over IPv6, but the cluster is IPv4.
  const { address = '', record = '' } = masters[0] ?? {};
  const ip = hosts.get(record)?.ip;
  const server = outerEndpoint(settings, address.includes(':') ? (ip ?? '') : address);
  const apiAddress = settings.controlPlaneEndpoint ? undefined : (settings.virtualIP?.address ?? ip);
  const { proxy, manifests, obstacle } = await readInputs(clients, request, stored, identity);
  const { InitConfiguration, JoinConfiguration, ...runningConfig } = settings.config;
  const digests = {
    preparation: digestOf([proxy, apiAddress, settings.virtualIP, settings.imageRepository]),
    configuration: digestOf([runningConfig, settings.imageRepository, server]),
    manifests,
  };

  // A login that ends before any of the masters' certificates dates from before their renewal.
  const ends = joined.flatMap((master) => hosts.get(master.record)?.membership?.certificatesEndAt ?? []);
  const loginEnd = (stored.credentials && loginEndOf(stored.credentials)) ?? 0;
  const kubeconfigCurrent = stored.credentials?.server === `https://${server}` && loginEnd >= Math.min(...ends);
  return {
    ...found,
    marks,
    goal: {
      settings,
      nodes: cluster.nodes.map(refTo),
      leaving: cluster.leaving.map(refTo),
      digests,
      restore,
      obstacle,
    },
    facts: { now: Date.now(), identity, hosts, unreachable: found.unreachable, cluster: live, kubeconfigCurrent },
    site: { ...owner, settings, digests, server, apiAddress },
  };
}

/** A fault here is given and not thrown, since it must not keep certificates from being renewed. */
async function readInputs(
  { api }: Clients,
  { cluster, settings }: Request,
  stored: StoredKubeconfig,
  identity: string | undefined,
): Promise<{ proxy?: string; manifests?: string; obstacle?: Obstacle }> {
  try {
    assertSecretIsOurs(stored, identity);
    const proxy = await readProxy(api, cluster.revision.namespace, settings);
    const manifests = await readUserManifests(api, cluster.revision.namespace, settings);
    return { proxy: proxy?.version, manifests: manifests.digest };
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return { obstacle: error.toObstacle() };
  }
}
