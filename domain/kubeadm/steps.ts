import type { Obstacle } from '../resource/problem.js';
import { reconciling, type State } from '../resource/status.js';
import { listSome } from '../resource/text.js';
import type { NodeRef } from './facts.js';

export type Step =
  | { kind: 'prepare'; nodes: NodeRef[] }
  | { kind: 'init'; node: NodeRef }
  | { kind: 'publishKubeconfig' }
  | { kind: 'joinMaster'; node: NodeRef }
  | { kind: 'joinWorkers'; nodes: NodeRef[] }
  | { kind: 'route'; nodes: NodeRef[] }
  | { kind: 'applyManifests' }
  | { kind: 'mark'; nodes: NodeRef[] }
  | { kind: 'verify'; nodes: NodeRef[] }
  | { kind: 'drain'; node: NodeRef }
  | { kind: 'uncordon'; node: NodeRef }
  | { kind: 'dropMember'; id: string; name: string }
  | { kind: 'reset'; node: NodeRef; release: boolean }
  | { kind: 'deleteNode'; node: NodeRef }
  | { kind: 'reconfigure'; node: NodeRef; alone: boolean }
  | { kind: 'snapshot' }
  | { kind: 'upgrade'; nodes: NodeRef[]; version: string; drain: boolean; onlyMaster: boolean }
  | { kind: 'renewCertificates'; node: NodeRef; alone: boolean }
  | { kind: 'unpackBackup'; node: NodeRef; request: string }
  | { kind: 'restore'; node: NodeRef; request: string };

export interface Plan {
  steps: Step[];
  /** The master through which the steps reach the cluster. */
  via?: NodeRef;
  /** What still stands between the cluster and its spec once the steps are done. */
  obstacle?: Obstacle;
}

export interface StepText {
  /** The reason code in the status while the step runs. */
  reason: string;
  summary: string;
  downtime?: string;
}

const API_RESTART = 'the API is down while it restarts, and pods keep running';

export function describeStep(step: Step): StepText {
  const who = 'node' in step ? step.node.name : 'nodes' in step ? listSome(step.nodes.map(({ name }) => name)) : '';
  const text = (reason: string, summary: string, downtime?: string | false): StepText => ({
    reason,
    summary,
    ...(downtime && { downtime }),
  });
  switch (step.kind) {
    case 'prepare':
      return text('PreparingHosts', `Prepare ${who}`);
    case 'init':
      return text('Initializing', `Create the cluster on ${who}`);
    case 'publishKubeconfig':
      return text('Configuring', 'Write the kubeconfig Secret');
    case 'joinMaster':
      return text('Joining', `Join ${who} as a master`);
    case 'joinWorkers':
      return text('Joining', `Join ${who}`);
    case 'route':
      return text('Configuring', `Route the pod network on ${who}`);
    case 'applyManifests':
      return text('Configuring', 'Apply the manifests');
    case 'mark':
      return text('Configuring', `Set the labels and taints of ${who}`);
    case 'verify':
      return text('Verifying', 'Wait for the nodes and DNS');
    case 'drain':
      return text('Draining', `Drain ${who}`, 'its pods are evicted');
    case 'uncordon':
      return text('Configuring', `Uncordon ${who}`);
    case 'dropMember':
      return text('RemovingNode', `Remove the etcd member ${step.name}`);
    case 'reset':
      return text('RemovingNode', `Reset ${who}`, 'Kubernetes and its data are wiped from the host');
    case 'deleteNode':
      return text('RemovingNode', `Delete the Node ${who}`);
    case 'reconfigure':
      return text('Configuring', `Reconfigure ${who}`, step.alone && API_RESTART);
    case 'snapshot':
      return text('Upgrading', 'Take an etcd snapshot');
    case 'upgrade':
      return text('Upgrading', `Upgrade ${who} to ${step.version}`, upgradeDowntime(step));
    case 'renewCertificates':
      return text('RenewingCertificates', `Renew the certificates of ${who}`, step.alone && API_RESTART);
    case 'unpackBackup':
      return text('Restoring', `Check and unpack the backup on ${who}`);
    case 'restore':
      return text(
        'Restoring',
        `Restore the cluster on ${who}`,
        'the API is down, and every change since the backup is lost',
      );
  }
}

/** The status while this step of a plan runs. */
export function stepState(steps: Step[], index: number): State {
  const { reason = '', summary = '' } = steps[index] ? describeStep(steps[index]) : {};
  return reconciling(reason, `Step ${index + 1} of ${steps.length}: ${summary}.`);
}

function upgradeDowntime({ drain, onlyMaster }: { drain: boolean; onlyMaster: boolean }): string {
  const pods = drain ? 'pods are evicted from the node' : 'the only node is not drained, and its pods may restart';
  return onlyMaster ? `the API is down on and off for some minutes; ${pods}` : pods;
}
