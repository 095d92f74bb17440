import { wasReimaged } from '../hosts/identity.js';
import type { Cluster, ClusterNode } from './cluster.js';
import type { KudRun, NodeStatus } from './schema.js';

const KUD_STATES = { Pending: 'Installing', Running: 'Installing', Succeeded: 'Ready', Failed: 'Claimed' } as const;

/** `run` is KUD's latest. With kubeadm, a node stays `Installing` until the addresses are published. */
export function withNodeState(
  node: ClusterNode,
  installer: Cluster['installer'],
  run: KudRun | undefined,
): ClusterNode {
  if (node.state === 'Leaving') return node;
  if (node.installed && wasReimaged(node.installed.image, node.image)) {
    return { ...node, state: 'Reimaged', message: 'The OS was installed again after Kubernetes was.' };
  }
  if (installer === 'kubeadm') {
    return {
      ...node,
      state: node.state === 'Ready' ? 'Ready' : 'Installing',
      installed: node.installed ?? { image: node.image },
    };
  }
  return { ...node, state: node.installed && run ? KUD_STATES[run.phase] : 'Claimed' };
}

/** The nodes once an installer has started, or finished, on them. */
export function touchedByInstaller(nodes: NodeStatus[], state: 'Installing' | 'Ready' | 'Claimed'): NodeStatus[] {
  return nodes.map((node) => {
    if (node.record === undefined || node.state === 'Leaving' || node.state === 'Unavailable') return node;
    return {
      ...node,
      state,
      installed: { image: node.image },
      message: node.state === 'Reimaged' ? undefined : node.message,
    };
  });
}

export function statesFollowing(run: KudRun): 'Installing' | 'Ready' | 'Claimed' {
  return KUD_STATES[run.phase];
}
