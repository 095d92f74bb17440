import { initConfig } from '../../../domain/kubeadm/config.js';
import { PATHS } from '../../../domain/kubeadm/paths.js';
import { isMaster, type MarkedNode, type StepContext } from '../../../domain/kubeadm/step-context.js';
import { CONFIG_MAPS, NODES } from '../../../domain/resource/builtin.js';
import { sh } from '../../../domain/ssh/shell.js';
import type { Host } from '../../../adapters/ssh/host.js';
import { awaitApi, withCluster } from '../cluster-access.js';
import { awaitHealthyEtcd } from '../etcd.js';
import { readProxy } from '../inputs.js';
import { put, runToTheEnd, withMember, waitUntil, type Clients } from '../node-access.js';
import { checkConfig, installPackages } from './prepare-host.js';
import { setUpContainerd } from './set-up-containerd.js';
import { whyNotUp } from './verify-cluster.js';

/** The part of a node's upgrade that its pods do not notice: kubeadm, and on a master the control plane. */
export async function upgradeComponents(clients: Clients, site: StepContext, node: MarkedNode): Promise<void> {
  const { version } = site.settings;
  const proxy = (await readProxy(clients.api, site.revision.namespace, site.settings))?.settings;
  await withMember(clients, site, node, async ({ host, report, ip }) => {
    if (report.versions.upgraded === version) return;
    await installPackages(host, site, proxy, ['kubeadm']);
    await setUpContainerd(host, site.settings, await checkConfig(host, initConfig(site, node, ip)), proxy);
    const isFirst = isMaster(node) && !(await hasClusterVersion(host, version));
    if (isMaster(node)) await awaitHealthyEtcd(host);
    await runToTheEnd(host, {
      what: `kubeadm upgrade to ${version}`,
      reason: 'UpgradeFailed',
      script: [
        isFirst ? sh`kubeadm upgrade apply --yes ${`v${version}`}` : 'kubeadm upgrade node',
        put(PATHS.upgraded, version),
      ],
    });
  });
}

async function hasClusterVersion(host: Host, version: string): Promise<boolean> {
  const { cluster } = await awaitApi(host);
  const config = await cluster.get(CONFIG_MAPS, { namespace: 'kube-system', name: 'kubeadm-config' });
  return config?.data?.ClusterConfiguration?.split('\n').includes(`kubernetesVersion: v${version}`) ?? false;
}

/** Ends when the node is Ready at the new version and, on a master, its API server and all of etcd answer. */
export async function upgradeKubelet(clients: Clients, site: StepContext, node: MarkedNode): Promise<void> {
  const { version } = site.settings;
  const proxy = (await readProxy(clients.api, site.revision.namespace, site.settings))?.settings;
  await withMember(clients, site, node, async ({ host, report }) => {
    const { kubelet, upgrading = kubelet } = report.versions;
    if (upgrading !== version) {
      await host.writeFile(PATHS.upgrading, upgrading ?? '');
      await installPackages(host, site, proxy, ['kubelet', 'kubectl']);
      const script = [sh`systemctl daemon-reload; systemctl restart kubelet; rm ${PATHS.upgrading}`];
      await runToTheEnd(host, { what: 'Restarting the kubelet', reason: 'UpgradeFailed', script });
    }
    await withCluster(clients, site, ({ cluster }) =>
      waitUntil({ reason: 'NodesNotReady', seconds: 120 }, async () =>
        whyNotUp(node.name, await cluster.get(NODES, { name: node.name }), site),
      ),
    );
    if (!isMaster(node)) return;
    await awaitApi(host);
    await awaitHealthyEtcd(host);
  });
}
