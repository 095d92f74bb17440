import { initConfig } from '../../../domain/kubeadm/config.js';
import type { MemberFile } from '../../../domain/kubeadm/host-report.js';
import { PATHS } from '../../../domain/kubeadm/paths.js';
import { fixedSettingsOf } from '../../../domain/kubeadm/settings.js';
import { isMaster, type MarkedNode, type StepContext } from '../../../domain/kubeadm/step-context.js';
import { sh } from '../../../domain/ssh/shell.js';
import { hostChanged, put, runToTheEnd, visit, type Clients, type InspectedHost } from '../node-access.js';
import { BEGIN, WIPE } from './reset-node.js';
import { START_VIRTUAL_IP } from './set-up-virtual-ip.js';

/** Takes up a finished init, waits for a running one, and wipes only one that failed half-way. */
export function initCluster(clients: Clients, site: StepContext, node: MarkedNode): Promise<void> {
  return visit(clients, site, node, async (found) => {
    if (found.holds === 'member') return;
    const ip = addressOfNewcomer(found, site);
    await runToTheEnd(found.host, {
      what: 'kubeadm init',
      reason: 'InitFailed',
      script: [
        startAfresh(found),
        put(PATHS.config, initConfig(site, node, ip)),
        site.settings.virtualIP && START_VIRTUAL_IP,
        sh`kubeadm init --config ${PATHS.config} --skip-token-print`,
        recordMember(site, node, ip),
      ],
    });
  });
}

/** A host that was wiped, or prepared by another cluster, since the plan was made must be planned for again. */
export function addressOfNewcomer({ host, report }: InspectedHost, { revision, name }: StepContext): string {
  const { owner, ip } = report;
  if (!ip || owner?.namespace !== revision.namespace || owner.cluster !== name) throw hostChanged(host);
  return ip;
}

/** The first line runs under the host's lock, and stops an attempt that another has overtaken. */
export function startAfresh({ holds }: InspectedHost): string {
  const overtaken = sh`if [ -e ${PATHS.member} ] && [ -e /etc/kubernetes/kubelet.conf ]; then exit 0; fi`;
  return [overtaken, BEGIN, holds === 'partial' ? WIPE : '', 'systemctl enable kubelet'].join('\n');
}

export function recordMember(site: StepContext, node: MarkedNode, ip: string): string {
  const member: MemberFile = {
    name: node.name,
    ip,
    controlPlane: isMaster(node),
    foundation: fixedSettingsOf(site.settings),
  };
  return [
    put(PATHS.configured, site.digests.configuration),
    put(PATHS.member, JSON.stringify(member)),
    'sync -f /etc/kubernetes /var/lib/metalflow',
  ].join('\n');
}
