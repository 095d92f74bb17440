import { CONTAINERD_CONFIG, ORIGINAL_CONFIG } from '../../../domain/features/containerd/config-file.js';
import { settingsOn } from '../../../domain/features/pools.js';
import { initConfig, nodeOptionsOf } from '../../../domain/kubeadm/config.js';
import { isMaster } from '../../../domain/kubeadm/steps/context.js';
import { PATHS, STATIC_PODS } from '../../../domain/node/paths.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { CONFIG_MAPS } from '../../../domain/resource/builtin.js';
import { awaitApi } from '../cluster-access.js';
import { nodeComesBack, yieldVirtualIp } from '../gate/comeback.js';
import { throughGate } from '../gate/node-gate.js';
import type { InspectedMember } from '../node-access.js';
import { applyItems, type Picks } from '../node/apply.js';
import { assertContainerdFits } from '../node/containerd.js';
import { installKubernetes } from '../node/packages.js';
import { targetOf, withPatchesInPlace } from '../node/target.js';
import { configuredNode, type StepScope } from '../step-scope.js';

/** The part of a node's upgrade that its pods do not notice: kubeadm, and on a master the control plane. */
export async function runKubeadmUpgrade(scope: StepScope, node: ClusterNode): Promise<void> {
  const { version } = scope;
  const isDue = ({ report }: InspectedMember): boolean => report.versions.upgraded !== version;
  const configOf = (member: InspectedMember): string => initConfig(scope, configuredNode(scope, member));
  await throughGate(scope, node, {
    isRecovery: false,
    async prepare(member) {
      if (!isDue(member)) return;
      await installKubernetes(scope, member.host, ['kubeadm']);
      if (isMaster(node)) await member.host.kubeadm.pullImages(configOf(member));
    },
    async act(member) {
      const { host, report } = member;
      if (isDue(member)) {
        await giveSandboxImage(scope, member);
        const applies = isMaster(node) && !(await hasClusterVersion(member, version));
        const settings = await withPatchesInPlace(scope, host, configuredNode(scope, member));
        await yieldVirtualIp(scope, member, STATIC_PODS);
        await host.kubeadm.upgrade(version, {
          applies,
          ...nodeOptionsOf(settingsOn(settings, node.name), report.ranInit),
        });
      }
      return isMaster(node) ? nodeComesBack(scope, member) : undefined;
    },
  });
}

/** Each version has its own. A restart of containerd leaves its containers running. */
async function giveSandboxImage(scope: StepScope, member: InspectedMember): Promise<void> {
  await assertContainerdFits(scope, member.host);
  const picks: Picks = (item) => item.kind === 'file' && [CONTAINERD_CONFIG, ORIGINAL_CONFIG].includes(item.path);
  await applyItems(await targetOf(scope, member, ['images'], scope.version), { picks, restarts: () => true });
}

async function hasClusterVersion({ host }: InspectedMember, version: string): Promise<boolean> {
  const { cluster } = await awaitApi(host);
  const config = await cluster.get(CONFIG_MAPS, { namespace: 'kube-system', name: 'kubeadm-config' });
  return config?.data?.ClusterConfiguration?.split('\n').includes(`kubernetesVersion: v${version}`) ?? false;
}

/** A node that `isDrained` has been admitted already, and its evicted pods may not be back yet. */
export async function upgradeKubelet(scope: StepScope, node: ClusterNode, isDrained: boolean): Promise<void> {
  await throughGate(scope, node, {
    isRecovery: isDrained,
    async act(member) {
      const { host, report } = member;
      const { kubelet, upgrading = kubelet } = report.versions;
      if (upgrading !== scope.version) {
        await host.os.files.write(PATHS.upgrading, upgrading ?? '');
        await installKubernetes(scope, host, ['kubelet', 'kubectl']);
        await host.os.services.restart('kubelet');
        await host.os.files.write(PATHS.upgrading, scope.version);
      }
      return async () => {
        const verdict = await nodeComesBack(scope, member)();
        if (verdict.isBack) await host.os.files.remove([PATHS.upgrading]);
        return verdict;
      };
    },
  });
}
