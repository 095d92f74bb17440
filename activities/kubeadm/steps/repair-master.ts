import { nodeFault } from '../../../domain/kubeadm/gate/gate.js';
import { manifestPath, PATHS } from '../../../domain/node/paths.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { nodeComesBack } from '../gate/comeback.js';
import { throughGate } from '../gate/node-gate.js';
import type { StepScope } from '../step-scope.js';
import { outdatedManifests, runningConfigOf, writeManifests } from './change-node.js';

export async function rewriteManifests(
  scope: StepScope,
  node: ClusterNode,
  pods: string[],
  waits: boolean,
): Promise<void> {
  await throughGate(scope, node, {
    isRecovery: true,
    async act(member) {
      const { host } = member;
      const manifests = await outdatedManifests(host, runningConfigOf(scope, member), pods);
      for (const pod of manifests.keys()) {
        // It may hold an edit that someone wants back.
        const broken = await host.os.files.read(manifestPath(pod));
        if (broken) await host.os.files.write(`${PATHS.replacedManifests}/${pod}.yaml`, broken, { mode: 0o600 });
      }
      await writeManifests(scope, member, manifests);
      return waits ? nodeComesBack(scope, member) : undefined;
    },
  });
}

/** A kubelet makes its Node only as it starts. */
export async function registerAgain(scope: StepScope, node: ClusterNode): Promise<void> {
  await throughGate(scope, node, {
    isRecovery: true,
    async act(member) {
      await member.host.os.services.restart('kubelet');
      return nodeComesBack({ ...scope, knownFaults: [...scope.knownFaults, nodeFault(node.name)] }, member);
    },
  });
}
