import { extraServerNames, initConfig } from '../../../domain/kubeadm/config.js';
import { hostFactsOf } from '../../../domain/kubeadm/install-state.js';
import { namesServer } from '../../../domain/kubeadm/kubeconfig.js';
import { PATHS, PKI } from '../../../domain/kubeadm/paths.js';
import { isMaster, type MarkedNode, type StepContext } from '../../../domain/kubeadm/step-context.js';
import { BPA_GROUP } from '../../../domain/resource/api-group.js';
import { DAEMON_SETS } from '../../../domain/resource/builtin.js';
import { sh } from '../../../domain/ssh/shell.js';
import { unlessMissing } from '../../../adapters/kubernetes/api-error.js';
import type { KubeApi } from '../../../adapters/kubernetes/api.js';
import type { Host } from '../../../adapters/ssh/host.js';
import { awaitApi } from '../cluster-access.js';
import { awaitHealthyEtcd } from '../etcd.js';
import { runToTheEnd, withMember, type Clients } from '../node-access.js';
import { recordMember } from './init-cluster.js';
import { checkConfig } from './prepare-host.js';

const KUBE_PROXY = { namespace: 'kube-system', name: 'kube-proxy' };

// kubeadm makes a certificate only where there is none. The API server holds the old one until the new one is there.
const NEW_SERVER_CERTIFICATE = sh`cd ${PKI}
for file in apiserver.crt apiserver.key; do [ ! -e "$file" ] || mv "$file" "$file.old"; done
kubeadm init phase certs apiserver --config ${PATHS.config} || { mv apiserver.crt.old apiserver.crt; mv apiserver.key.old apiserver.key; exit 1; }
rm -f apiserver.crt.old apiserver.key.old`;

/** `kubeadm upgrade node` at the same version restarts only what differs, and rolls back what fails to start. */
export function reconfigureNode(clients: Clients, site: StepContext, node: MarkedNode): Promise<void> {
  return withMember(clients, site, node, async ({ host, report, ip }) => {
    const { membership } = hostFactsOf(report, site, isMaster(node));
    await checkConfig(host, initConfig(site, node, ip, membership?.version));
    const onMaster = isMaster(node) ? await publishConfiguration(host, site) : [];
    await runToTheEnd(host, {
      what: 'Applying spec.kubeadm.config',
      reason: 'ReconfigureFailed',
      script: [
        ...onMaster,
        'kubeadm upgrade node --certificate-renewal=false --skip-phases addon',
        'systemctl restart kubelet',
        recordMember(site, node, ip),
      ],
    });
    if (isMaster(node)) await awaitApi(host);
  });
}

/** Stores the configuration in the cluster, where every node reads it, and gives what the master has left to do. */
async function publishConfiguration(host: Host, site: StepContext): Promise<string[]> {
  const { cluster } = await awaitApi(host);
  await awaitHealthyEtcd(host);
  const hasProxy = (await cluster.get(DAEMON_SETS, KUBE_PROXY)) !== undefined;
  await runToTheEnd(host, {
    what: 'Storing spec.kubeadm.config',
    reason: 'ReconfigureFailed',
    script: [
      sh`kubeadm init phase upload-config all --config ${PATHS.config}`,
      hasProxy && sh`kubeadm init phase addon kube-proxy --config ${PATHS.config}`,
    ],
  });
  await restartKubeProxy(cluster, site);

  const certificate = (await host.readFile(`${PKI}/apiserver.crt`))?.toString() ?? '';
  return extraServerNames(site).every((name) => namesServer(certificate, name)) ? [] : [NEW_SERVER_CERTIFICATE];
}

/** Its pods read their configuration, and copy the node's /etc/hosts, only when they start. Once for each configuration. */
export async function restartKubeProxy(cluster: KubeApi, { digests }: StepContext): Promise<void> {
  const annotations = { [`${BPA_GROUP}/configuration`]: digests.configuration };
  await unlessMissing(cluster.patch(DAEMON_SETS, KUBE_PROXY, { spec: { template: { metadata: { annotations } } } }));
}
