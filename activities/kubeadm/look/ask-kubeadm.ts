import { changedPaths } from '../../../domain/kubeadm/state/accepted.js';
import { initConfig, joinConfig, runningNodeConfig, type ConfiguredNode } from '../../../domain/kubeadm/config.js';
import type { HostFacts } from '../../../domain/kubeadm/state/observed.js';
import { runningVersionOf } from '../../../domain/kubeadm/hosts/install-state.js';
import { ADMIN_CONF } from '../../../domain/node/paths.js';
import type { ClusterState } from '../../../domain/kubeadm/plan/cluster-state.js';
import { podsInDoubt } from '../../../domain/kubeadm/gate/static-pods.js';
import type { Obstacle } from '../../../domain/resource/problem.js';
import { sshTargetOf } from '../../../domain/ssh/target.js';
import type { SeenHost } from './look-at-hosts.js';
import { unlessFailing, type HostAccess } from '../node-access.js';
import { outdatedManifests } from '../steps/change-node.js';
import { invalidConfig } from '../steps/prepare-node.js';

// kubeadm checks only that the file is there, and that the token has the right form.
const MOCK_DISCOVERY = { file: ADMIN_CONF, token: 'abcdef.0123456789abcdef' };

function masterOf({ node, report }: SeenHost): ConfiguredNode {
  return { name: node.name, ip: report.member?.ip ?? '', controlPlane: true, ranInit: report.ranInit };
}

/** kubeadm's objection to an edit of `config`. It comes before the first step, since an invalid edit must do nothing. */
export async function objectionToEdit(
  access: HostAccess,
  master: SeenHost,
  { wanted, accepted }: ClusterState,
): Promise<Obstacle | undefined> {
  if (changedPaths(accepted.settings.config, wanted.settings.config).length === 0) return undefined;
  const [cluster, node] = [{ ...wanted, name: access.name }, masterOf(master)];
  const configs = [initConfig(cluster, node, master.report.versions.kubeadm)];
  if (wanted.settings.config.JoinConfiguration) configs.push(joinConfig(cluster, node, MOCK_DISCOVERY));
  return access.hosts.withHost(sshTargetOf(access, master.node), async (host) => {
    for (const config of configs) {
      const objection = await host.kubeadm.validate(config);
      if (objection) return invalidConfig(host, objection).toObstacle();
    }
    return undefined;
  });
}

/** The static pods of a master that are down, and whose manifests are not what the accepted settings make. */
export async function brokenManifestsOf(
  access: HostAccess,
  master: SeenHost,
  host: HostFacts,
  { accepted, observed }: ClusterState,
): Promise<string[] | undefined> {
  const version = runningVersionOf(master.report);
  // Half-way through a change or an upgrade, and on a master as it was adopted, other manifests are to be expected.
  if (host.asAdopted || host.busy || host.changes.length > 0 || version !== master.report.versions.kubeadm)
    return undefined;
  const pods = host.health ? podsInDoubt(host.health, observed.cluster !== undefined) : [];
  if (pods.length === 0) return undefined;
  const config = runningNodeConfig({ ...accepted, name: access.name }, masterOf(master), version);
  const outdated = await unlessFailing(
    access.hosts.withHost(sshTargetOf(access, master.node), (found) => outdatedManifests(found, config, pods)),
  );
  return outdated && [...outdated.keys()];
}
