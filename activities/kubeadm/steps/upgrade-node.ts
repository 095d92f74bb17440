import { initConfig, nodeOptionsOf } from '../../../domain/kubeadm/config.js';
import { PATHS, STATIC_PODS } from '../../../domain/node/paths.js';
import { isMaster } from '../../../domain/kubeadm/steps/context.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { CONFIG_MAPS } from '../../../domain/resource/builtin.js';
import { awaitApi } from '../cluster-access.js';
import { nodeComesBack, yieldVirtualIp } from '../gate/comeback.js';
import { throughGate } from '../gate/node-gate.js';
import type { InspectedMember } from '../node-access.js';
import { configuredNode, type StepScope } from '../step-scope.js';
import { installPackages } from './prepare-node.js';
import { setUpContainerd } from './set-up-containerd.js';

/** The part of a node's upgrade that its pods do not notice: kubeadm, and on a master the control plane. */
export async function runKubeadmUpgrade(scope: StepScope, node: ClusterNode): Promise<void> {
  const { version, settings } = scope;
  const isDue = ({ report }: InspectedMember): boolean => report.versions.upgraded !== version;
  const configOf = (member: InspectedMember): string => initConfig(scope, configuredNode(scope, member));
  await throughGate(scope, node, {
    isRecovery: false,
    async prepare(member) {
      if (!isDue(member)) return;
      await installPackages(scope, member.host, ['kubeadm']);
      if (isMaster(node)) await member.host.kubeadm.pullImages(configOf(member));
    },
    async act(member) {
      const { host, report } = member;
      if (isDue(member)) {
        await setUpContainerd(scope, host, configOf(member));
        const applies = isMaster(node) && !(await hasClusterVersion(member, version));
        await yieldVirtualIp(scope, member, STATIC_PODS);
        await host.kubeadm.upgrade(version, { applies, ...nodeOptionsOf(settings, report.ranInit) });
      }
      return isMaster(node) ? nodeComesBack(scope, member) : undefined;
    },
  });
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
        await installPackages(scope, host, ['kubelet', 'kubectl']);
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
