import { nodeFault } from '../../../domain/kubeadm/gate/faults.js';
import { readersOf } from '../../../domain/node/diff.js';
import { manifestPath, PATHS } from '../../../domain/node/paths.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { isOnlyMaster, nodeComesBack, yieldVirtualIp } from '../gate/comeback.js';
import { throughGate } from '../gate/node-gate.js';
import { applyItems, type Picks } from '../node/apply.js';
import { targetOf } from '../node/target.js';
import type { StepScope } from '../step-scope.js';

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
      const picks: Picks = (item) => item.kind === 'file' && pods.map(manifestPath).includes(item.path);
      await applyItems(await targetOf(scope, member, ['controlPlane']), {
        picks,
        async beforeWriting(changes) {
          const outdated = readersOf(changes.map(({ item }) => item));
          for (const pod of outdated) {
            // It may hold an edit that someone wants back.
            const broken = await host.os.files.read(manifestPath(pod));
            if (broken) await host.os.files.write(`${PATHS.replacedManifests}/${pod}.yaml`, broken, { mode: 0o600 });
          }
          await yieldVirtualIp(scope, member, outdated);
          if (outdated.length) await host.os.services.stop('kubelet');
        },
      });
      // One that has started with no API server would keep the broken pods. That it is stopped tells a later attempt too.
      if (!(await host.os.services.isRunning('kubelet')))
        await host.kubeadm.restartPods(pods, await isOnlyMaster(member));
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
