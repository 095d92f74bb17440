import type { Goal } from '../state/goal.js';
import type { HostFacts, Membership, NodeRef, Observed } from '../state/observed.js';

export interface ReachableNode {
  node: NodeRef;
  host: HostFacts;
}

export interface Joined extends ReachableNode {
  membership: Membership;
}

/** The spec's nodes, sorted by what is to become of them. */
export interface Roster {
  members: Joined[];
  /** Blank, half-made, or once a member and since removed from the cluster. */
  newcomers: ReachableNode[];
  unreachable: NodeRef[];
}

export function reachableAmong(nodes: NodeRef[], { hosts }: Observed): ReachableNode[] {
  return nodes.flatMap((node) => {
    const host = hosts.get(node.record);
    return host ? [{ node, host }] : [];
  });
}

export function joinedAmong(nodes: NodeRef[], observed: Observed): Joined[] {
  return reachableAmong(nodes, observed).flatMap(({ node, host }) =>
    host.membership ? [{ node, host, membership: host.membership }] : [],
  );
}

export function rosterOf({ nodes }: Goal, observed: Observed): Roster {
  const { cluster, etcd = [], hosts } = observed;
  const stillBelongs = ({ node: { name, controlPlane } }: ReachableNode): boolean =>
    !cluster || (controlPlane ? etcd.some((member) => member.name === name) : cluster.nodes.has(name));
  const members = joinedAmong(nodes, observed).filter(stillBelongs);
  const records = new Set(members.map(({ node }) => node.record));
  return {
    members,
    newcomers: reachableAmong(nodes, observed).filter(({ node }) => !records.has(node.record)),
    unreachable: nodes.filter(({ record }) => !hosts.has(record)),
  };
}

export const nodesOf = (seen: ReachableNode[]): NodeRef[] => seen.map(({ node }) => node);
export const mastersOf = <T extends ReachableNode>(seen: T[]): T[] => seen.filter(({ node }) => node.controlPlane);
export const workersOf = <T extends ReachableNode>(seen: T[]): T[] => seen.filter(({ node }) => !node.controlPlane);
export const runtimesOf = (seen: ReachableNode[]): string[] => seen.flatMap(({ host }) => host.system.containerd ?? []);
