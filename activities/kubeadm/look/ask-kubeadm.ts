import { withPool, type Settings } from '../../../domain/features/pools.js';
import { initConfig, joinConfig, type ConfiguredNode } from '../../../domain/kubeadm/config.js';
import type { ClusterState } from '../../../domain/kubeadm/plan/cluster-state.js';
import { isMaster } from '../../../domain/kubeadm/steps/context.js';
import { ADMIN_CONF } from '../../../domain/node/paths.js';
import { changedPaths } from '../../../domain/resource/documents.js';
import type { Obstacle } from '../../../domain/resource/problem.js';
import { sshTargetOf } from '../../../domain/ssh/target.js';
import type { HostAccess } from '../node-access.js';
import { invalidConfig } from '../steps/prepare-node.js';
import type { SeenHost } from './look-at-hosts.js';

// kubeadm checks only that the file is there, and that the token has the right form.
const MOCK_DISCOVERY = { file: ADMIN_CONF, token: 'abcdef.0123456789abcdef' };

export function configuredMember({ node, report }: SeenHost): ConfiguredNode {
  return { name: node.name, ip: report.member?.ip ?? '', controlPlane: isMaster(node), ranInit: report.ranInit };
}

/** kubeadm's objection to an edit of `config` or of a pool. It comes before the first step, since an invalid edit must do nothing. */
export async function objectionToEdit(
  access: HostAccess,
  master: SeenHost,
  { wanted, accepted }: ClusterState,
): Promise<Obstacle | undefined> {
  const node = configuredMember(master);
  const configOf = (settings: Settings): string =>
    initConfig({ ...wanted, name: access.name, settings }, node, master.report.versions.kubeadm);
  const [before, after] = [accepted.settings, wanted.settings];
  const isEdited = changedPaths(before.config, after.config).length > 0;
  const configs = isEdited ? [{ field: 'spec.kubeadm.config', config: configOf(after) }] : [];
  if (isEdited && after.config.JoinConfiguration)
    configs.push({
      field: 'spec.kubeadm.config',
      config: joinConfig({ ...wanted, name: access.name }, node, MOCK_DISCOVERY),
    });
  for (const [name, pool] of Object.entries(after.pools ?? {}))
    if (pool.kubelet && (isEdited || changedPaths(before.pools?.[name]?.kubelet, pool.kubelet).length > 0))
      configs.push({ field: `spec.pools.${name}.kubelet`, config: configOf(withPool(after, pool)) });
  if (configs.length === 0) return undefined;
  return access.hosts.withHost(sshTargetOf(access, master.node), async (host) => {
    for (const { field, config } of configs) {
      const objection = await host.kubeadm.validate(config);
      if (objection) return invalidConfig(host, objection, field).toObstacle();
    }
    return undefined;
  });
}
