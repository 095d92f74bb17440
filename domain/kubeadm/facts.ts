import type { Obstacle } from '../resource/problem.js';
import type { FixedSettings } from './schema.js';
import type { Settings } from './settings.js';

export const RENEW_AHEAD_MS = 30 * 86_400_000;

export interface NodeRef {
  name: string;
  /** The HostRecord. A leaving node may share its name with its replacement, but never this. */
  record: string;
  controlPlane: boolean;
}

/** What the cluster should be. */
export interface Goal {
  settings: Settings;
  nodes: NodeRef[];
  leaving: NodeRef[];
  /** Hashes of what should have been applied: to each host, to each node's components, and to the cluster. */
  digests: { preparation: string; configuration: string; manifests?: string };
  /** A backup that the user has asked to restore. */
  restore?: string;
  /** Set when something that the spec refers to is missing or wrong. */
  obstacle?: Obstacle;
}

export interface HostAddress {
  device: string;
  address: string;
  prefix: number;
}

export interface System {
  /** `ID` and `ID_LIKE` of os-release. */
  os: string[];
  architecture: string;
  systemd: boolean;
  cpus: number;
  memoryMiB: number;
  clockSkewSeconds: number;
  machineId: string;
  cgroupVersion: 1 | 2;
  containerd?: string;
  listeningPorts: number[];
  addresses: HostAddress[];
}

export interface Membership {
  name: string;
  ip: string;
  controlPlane: boolean;
  foundation: FixedSettings;
  /** The oldest and the newest version of the node's parts. They differ half-way through an upgrade. */
  version: string;
  newestVersion: string;
  configuration?: string;
  certificatesEndAt?: number;
}

/**
 * What a host holds.
 * - `nothing`: no Kubernetes.
 * - `partial`: an init, join or reset of ours that did not finish.
 * - `member`: a node of this cluster.
 * - `foreign`: anything else. It is never written to.
 */
export type InstallState = 'nothing' | 'partial' | 'member' | 'foreign';

export interface HostFacts {
  holds: InstallState;
  /** For a foreign host: whose it is. */
  holder?: string;
  /** This cluster has written to the host. */
  claimed: boolean;
  system: System;
  /** The address that the node has, or would have, in the cluster. */
  ip?: string;
  /** The version of kubeadm and the kubelet, if both are installed and agree. */
  packages?: string;
  preparation?: string;
  membership?: Membership;
  /** The host's pod routes are those that the cluster's nodes call for. */
  routed: boolean;
  /** Backups that wait on the host to be restored. */
  staged: string[];
}

export interface EtcdMember {
  /** 64 bits, so never a number. */
  id: string;
  /** Empty until the member has started. */
  name: string;
  ip: string;
  learner: boolean;
  healthy: boolean;
}

export interface Registration {
  ready: boolean;
  /** A drain of ours has begun and not been ended. */
  draining: boolean;
  /** It has the labels and taints of the spec. */
  marked: boolean;
}

export interface ClusterFacts {
  /** The record of the master that answered. */
  via: string;
  etcd: EtcdMember[];
  nodes: Map<string, Registration>;
  manifests?: string;
  dnsReady: boolean;
}

export interface Facts {
  now: number;
  /** The hash of the cluster's CA. Once there is one, the cluster has existed. */
  identity?: string;
  /** By record. Each node is in one of these two. */
  hosts: Map<string, HostFacts>;
  unreachable: Map<string, Obstacle>;
  /** Missing while no master's API server answers. */
  cluster?: ClusterFacts;
  /** The kubeconfig Secret exists, names the right server and is as new as the masters' certificates. */
  kubeconfigCurrent: boolean;
}
