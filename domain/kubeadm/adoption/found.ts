import { isIPv4 } from '../../network/subnets.js';
import type { KubeNode } from '../../resource/builtin.js';
import type { Document } from '../../resource/documents.js';
import type { NodeReport } from '../hosts/node-report.js';

/** What a cluster that we did not build says of itself, through one master. */
export interface FoundCluster {
  /** The hash of its CA. */
  identity: string;
  /** As host:port, from the administrator's kubeconfig. */
  server: string;
  nodes: KubeNode[];
  /** kubeadm's stored ClusterConfiguration. */
  config: Document;
  kubelet: Document;
  /** Nothing if the cluster has no kube-proxy. */
  kubeProxy?: Document;
  hasDns: boolean;
  /** Those of the shared keys that the master lacks. */
  missingKeys: string[];
}

/** The host that is given for a node. */
export interface FoundHost {
  name: string;
  controlPlane: boolean;
  report: NodeReport;
}

export const CONTROL_PLANE_ROLE = 'node-role.kubernetes.io/control-plane';

export function isControlPlane({ metadata }: KubeNode): boolean {
  return CONTROL_PLANE_ROLE in (metadata.labels ?? {});
}

export function addressOf({ status }: KubeNode): string | undefined {
  return status?.addresses?.find(({ type, address }) => type === 'InternalIP' && isIPv4(address))?.address;
}

export function hasAddress({ system }: NodeReport, ip: string | undefined): boolean {
  return system.addresses.some(({ address }) => address === ip);
}

/** A node of the cluster with this CA, on which we have not finished writing our marks. */
export function awaitsAdoption(report: NodeReport, identity: string | undefined): boolean {
  return identity !== undefined && report.identity === identity && !report.member && !report.begun;
}
