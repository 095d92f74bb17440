import type { AddressSource } from '../hosts/inventory.js';
import { BPA_GROUP } from '../resource/api-group.js';
import type { KubeObject, ResourceRevision } from '../resource/object.js';
import type { NodeStatus, Provisioning, Role } from './schema.js';
import type { SshSettings } from './ssh-settings.js';

/** A node whose host is known. */
export interface ClusterNode extends NodeStatus {
  address: string;
  addressSource: AddressSource;
  record: string;
}

/** What every step of a Provisioning's workflow works on. It goes into workflow history, so it holds no secret. */
export interface Cluster {
  revision: ResourceRevision;
  name: string;
  installer: 'kud' | 'kubeadm';
  ssh: SshSettings;
  /** For every object that we make for the cluster. */
  labels?: Record<string, string>;
  /** The nodes of the spec, masters first. */
  nodes: ClusterNode[];
  /** Nodes that the spec has dropped, and whose hosts the cluster still holds. */
  leaving: ClusterNode[];
}

export function clusterNameOf({ metadata }: KubeObject): string {
  return metadata.labels?.cluster ?? metadata.name;
}

export function isClaimed(node: NodeStatus): node is ClusterNode {
  return node.record !== undefined;
}

export function heldNodes({ status }: Provisioning): ClusterNode[] {
  return (status?.nodes ?? []).filter(isClaimed);
}

export function withRole<T extends { roles: Role[] }>(nodes: T[], role: Role): T[] {
  return nodes.filter(({ roles }) => roles.includes(role));
}

export const ROLE_PREFIXES = { master: 'MASTER_', worker: 'WORKER_' };

export function addressConfigMapName(cluster: string): string {
  return `${cluster}-configmap`;
}

export function macConfigMapName(cluster: string): string {
  return `${cluster}-mac-addresses`;
}

export function inventorySecretName(cluster: string): string {
  return `${cluster}-inventory`;
}

export const VERSION_LABEL = 'provisioning-version';
export const PROVISIONING_FINALIZER = `${BPA_GROUP}/release-hosts`;
