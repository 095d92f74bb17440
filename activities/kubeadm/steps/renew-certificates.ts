import { initConfig } from '../../../domain/kubeadm/config.js';
import { RENEW_AHEAD_MS } from '../../../domain/kubeadm/facts.js';
import { PATHS } from '../../../domain/kubeadm/paths.js';
import type { MarkedNode, StepContext } from '../../../domain/kubeadm/step-context.js';
import { sh } from '../../../domain/ssh/shell.js';
import { awaitApi } from '../cluster-access.js';
import { put, runToTheEnd, withMember, type Clients } from '../node-access.js';

const COMPONENTS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

// The kubelet starts them again. Its own restart ends any back-off that expired certificates have led to.
const RESTART_CONTROL_PLANE = sh`export CONTAINERD_NAMESPACE=k8s.io
ids=$(for name in ${COMPONENTS}; do
  ctr containers list --quiet "labels.\"io.kubernetes.container.name\"==$name,labels.\"io.kubernetes.pod.namespace\"==kube-system"
done)
for id in $ids; do ctr tasks kill --signal TERM "$id" 2>/dev/null || :; done
sleep 5
for id in $ids; do ctr tasks kill --signal KILL "$id" 2>/dev/null || :; done
systemctl restart kubelet`;

/** Needs no API server, so it also brings back a cluster whose certificates have run out. */
export function renewCertificates(clients: Clients, site: StepContext, node: MarkedNode): Promise<void> {
  return withMember(clients, site, node, async ({ host, report, ip }) => {
    if ((report.certificatesEndAt ?? Infinity) - Date.now() <= RENEW_AHEAD_MS) {
      // The user's config may be the very edit that is being refused. A renewal copies all else from the old certificates.
      const { certificateValidityPeriod } = site.settings.config.ClusterConfiguration ?? {};
      const settings = { ...site.settings, config: { ClusterConfiguration: { certificateValidityPeriod } } };
      const config = `${PATHS.config}.renewal`;
      await runToTheEnd(host, {
        what: 'kubeadm certs renew',
        reason: 'RenewalFailed',
        script: [
          put(config, initConfig({ ...site, settings }, node, ip, report.versions.kubeadm)),
          sh`kubeadm certs renew all --config ${config}`,
          RESTART_CONTROL_PLANE,
        ],
      });
    }
    // In a cluster that is down, no master can come back before the others have been renewed too.
    if (site.via) await awaitApi(host);
  });
}
