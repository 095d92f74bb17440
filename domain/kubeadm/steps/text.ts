import type { Obstacle } from '../../resource/problem.js';
import { reconciling, type State } from '../../resource/status.js';
import { listSome } from '../../resource/text.js';
import type { Component } from '../gate/node-health.js';
import type { Step, Task } from './index.js';

export interface StepText {
  /** The reason code in the status while the step runs. */
  reason: string;
  summary: string;
  downtime?: string;
}

export const COMPONENT_NAMES: Record<Component, string> = {
  host: 'the host',
  kubelet: 'the kubelet',
  controlPlane: 'the control plane',
  kubeProxy: 'kube-proxy',
};

const TASK_NAMES: Record<Task, string> = {
  containerd: 'upgrade containerd',
  patch: 'install updates',
  kubelet: 'upgrade the kubelet',
  reboot: 'reboot',
};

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
    case 'adopt':
      return text('Adopting', `Adopt the cluster that runs on ${who}`, 'nothing restarts');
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
    case 'syncFiles':
      return text('Configuring', `Bring the files on ${who} up to date`);
    case 'installChart':
      return text('ApplyingCharts', `Install or upgrade the chart ${step.name}`);
    case 'awaitChart':
      return text('ApplyingCharts', `Wait for the workloads of ${step.name}`);
    case 'uninstallChart':
      return text('ApplyingCharts', `Uninstall the chart ${step.name}`, 'its objects are deleted');
    case 'addKubeProxy':
      return text('Configuring', 'Add kube-proxy');
    case 'removeKubeProxy':
      return text('Configuring', 'Remove kube-proxy', 'Services need another proxy from then on');
    case 'shareKey':
      return text('Encrypting', `Give ${who} the encryption key ${step.key}`);
    case 'rewriteSecrets':
      return text('Encrypting', 'Write every Secret again with the newest key');
    case 'purgeEtcd':
      return text('Encrypting', `Compact and defragment etcd on ${who}`, 'each member pauses for a moment');
    case 'mark':
      return text('Configuring', `Set the labels and taints of ${who}`);
    case 'verify':
      return text('Verifying', step.dns ? 'Wait for the nodes and DNS' : `Wait for ${who}`);
    case 'checkPodTraffic':
      return text('Verifying', `Check that pods on ${who} can talk`);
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
    case 'record':
      return text(
        'Configuring',
        `${step.accepts ? 'Accept the settings' : 'Record the state of the settings'} on ${who}`,
      );
    case 'change': {
      const settings = step.settings.length ? `: ${listSome(step.settings, 3)}` : '';
      return text(
        'Configuring',
        `Reconfigure ${COMPONENT_NAMES[step.component]} on ${who}${settings}`,
        step.alone && API_RESTART,
      );
    }
    case 'publishSettings':
      return text('Configuring', 'Store the settings in the cluster, for nodes that join later');
    case 'settle':
      return text('Configuring', `Mark ${who} as up to date`);
    case 'putBack': {
      const files = `the earlier settings of ${COMPONENT_NAMES[step.component]} on ${who}`;
      return step.restores
        ? text('RollingBack', `Put back ${files}`)
        : text('Configuring', `Drop the copy of ${files}`);
    }
    case 'endKubeProxyChange':
      return step.keeps
        ? text('Configuring', 'Hand kube-proxy back to its DaemonSet')
        : text('RollingBack', 'Put back the earlier settings of kube-proxy');
    case 'rewriteManifests':
      return text('Repairing', `Write the manifest of ${step.pods.join(', ')} again on ${who}`);
    case 'repairHost':
      return text('Repairing', `Set ${listSome(step.drift, 3)} on ${who}`);
    case 'registerAgain':
      return text('Repairing', `Restart the kubelet of ${who}, so that it registers again`);
    case 'renewCertificates':
      return text('RenewingCertificates', `Renew the certificates of ${who}`, step.alone && API_RESTART);
    case 'snapshot':
      return text('Upgrading', 'Take an etcd snapshot');
    case 'upgradeControlPlane':
      return text(
        'Upgrading',
        `Upgrade the control plane on ${who} to ${step.version}`,
        step.alone && 'the API is down on and off for some minutes',
      );
    case 'upgradeKubelets':
      if (step.onlyWaits) return text('Upgrading', `Wait for ${who} to come back with ${step.version}`);
      return text(
        'Upgrading',
        `Upgrade ${who} to ${step.version}`,
        step.drain ? 'pods are evicted from the node' : 'the only node is not drained, and its pods may restart',
      );
    case 'patchNodes': {
      const tasks = [...new Set(step.nodes.flatMap((node) => node.tasks))];
      const work = tasks.map((task) => TASK_NAMES[task]).join(', ') || 'finish the patch';
      const isReboot = tasks.join() === 'reboot';
      const downtime =
        step.drain && `pods are evicted${tasks.join() === 'patch' ? ', if there is anything to do' : ''}`;
      return isReboot ? text('Rebooting', `Reboot ${who}`, downtime) : text('Patching', `On ${who}: ${work}`, downtime);
    }
    case 'finishPatch':
      return text('Rebooting', `Wait for ${who} to come back, and check the cluster`);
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

/** The others only keep the books of a change, and have no number in a plan or in the status. */
export function isListed({ kind }: Step): boolean {
  return !['record', 'settle', 'publishSettings'].includes(kind);
}

export function nodesAtWork(step: Step | undefined): string[] | undefined {
  if (!step || !isListed(step)) return undefined;
  return ('node' in step ? [step.node] : 'nodes' in step ? step.nodes : undefined)?.map(({ name }) => name);
}

export function stepNumber({ index, length }: { index: number; length: number }): string {
  return `Step ${index + 1} of ${length}: `;
}

/** The status while a step runs. `index` counts the listed steps before it. An undoing says at once what it is for. */
export function stepState(step: Step, place: { index: number; length: number }, obstacle?: Obstacle): State {
  const { reason, summary } = describeStep(step);
  const cause = reason === 'RollingBack' && obstacle ? `\n${obstacle.message}` : '';
  return reconciling(reason, `${isListed(step) ? stepNumber(place) : ''}${summary}.${cause}`);
}
