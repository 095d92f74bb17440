import { parseManifest, refuseBackup, stagedPath } from '../../../domain/kubeadm/backup.js';
import { initConfig } from '../../../domain/kubeadm/config.js';
import { identityOf } from '../../../domain/kubeadm/kubeconfig.js';
import { MARKS_ANNOTATION } from '../../../domain/kubeadm/marks.js';
import { PATHS, PKI, SHARED_PKI, STATE } from '../../../domain/kubeadm/paths.js';
import type { MarkedNode, StepContext } from '../../../domain/kubeadm/step-context.js';
import { NODES } from '../../../domain/resource/builtin.js';
import { sh } from '../../../domain/ssh/shell.js';
import { awaitApi } from '../cluster-access.js';
import { etcdTool } from '../etcd.js';
import { readProxy } from '../inputs.js';
import { put, runToTheEnd, visit, type Clients } from '../node-access.js';
import { addressOfNewcomer, recordMember } from './init-cluster.js';
import { installPackages, KUBERNETES_PACKAGES } from './prepare-host.js';
import { restartKubeProxy } from './reconfigure-node.js';
import { BEGIN, WIPE } from './reset-node.js';
import { START_VIRTUAL_IP } from './set-up-virtual-ip.js';

const WORK = `${STATE}/restore-in-progress`;
const REPLACED_DATA = `${STATE}/etcd-before-restore`;
const UNUSABLE = { reason: 'BackupUnusable', remedy: 'stall' } as const;

/** Proves that the backup is this cluster's and is whole, before anything is wiped. */
export function unpackBackup(clients: Clients, site: StepContext, node: MarkedNode, request: string): Promise<void> {
  return visit(clients, site, node, async (found) => {
    const { host } = found;
    const peer = `https://${addressOfNewcomer(found, site)}:2380`;
    const files = ['backup.json', 'snapshot.db', ...SHARED_PKI.map((name) => `pki/${name}`)];
    const unpack = sh`rm -rf ${WORK}; install -d -m 700 ${WORK}; tar -xzf ${stagedPath(request)} -C ${WORK} --no-same-owner ${files}`;
    await host.check(unpack, { what: 'Unpacking the backup', ...UNUSABLE, timeoutMs: 3_600_000 });

    const manifest = parseManifest((await host.readFile(`${WORK}/backup.json`))?.toString() ?? '');
    const identity = identityOf((await host.readFile(`${WORK}/pki/ca.crt`))?.toString() ?? '') ?? '';
    const fault = manifest ? refuseBackup({ ...manifest, identity }, site) : 'It is not a backup of Metalflow.';
    if (fault) throw host.problem(UNUSABLE.remedy, UNUSABLE.reason, fault);

    // The jump in revision tells every client that watches the cluster that what it has cached is void.
    const restore = etcdTool(
      [WORK],
      ...['etcdutl', 'snapshot', 'restore', `${WORK}/snapshot.db`, '--data-dir', `${WORK}/etcd`, '--name', node.name],
      ...['--initial-cluster', `${node.name}=${peer}`, '--initial-advertise-peer-urls', peer],
      ...['--initial-cluster-token', request, '--bump-revision', '1000000000', '--mark-compacted'],
    );
    const image = sh`image=$(kubeadm config images list --config ${PATHS.config} | grep /etcd:)`;
    await host.check(`${image}\n${restore}`, { what: 'Reading the snapshot', ...UNUSABLE, timeoutMs: 3_600_000 });
  });
}

/** Starts the control plane on the unpacked data, with the cluster's own CA. `nodes` are those that are to stay. */
export function restoreCluster(
  clients: Clients,
  site: StepContext,
  node: MarkedNode,
  request: string,
  nodes: string[],
): Promise<void> {
  return visit(clients, site, node, async (found) => {
    const { host, report, holds } = found;
    const ip = addressOfNewcomer(found, site);
    if (report.staged.includes(request)) {
      // A master that failed half-way through an upgrade may still have the older ones.
      const proxy = (await readProxy(clients.api, site.revision.namespace, site.settings))?.settings;
      await installPackages(host, site, proxy, KUBERNETES_PACKAGES);
      await runToTheEnd(host, {
        what: 'The restore',
        reason: 'RestoreFailed',
        script: [
          sh`[ -e ${stagedPath(request)} ] || exit 0; [ -d ${WORK}/etcd/member ]`,
          holds === 'member' && sh`rm -rf ${REPLACED_DATA}; cp -a /var/lib/etcd ${REPLACED_DATA}`,
          BEGIN,
          holds !== 'nothing' && WIPE,
          sh`mkdir -p ${PKI}; cp -r ${WORK}/pki/. ${PKI}; install -d -m 700 /var/lib/etcd; cp -a ${WORK}/etcd/member /var/lib/etcd`,
          put(PATHS.config, initConfig(site, node, ip)),
          site.settings.virtualIP && START_VIRTUAL_IP,
          'systemctl enable kubelet',
          sh`kubeadm init --config ${PATHS.config} --skip-token-print --ignore-preflight-errors DirAvailable--var-lib-etcd`,
          put(PATHS.restored, request),
          recordMember(site, node, ip),
          // With the archive gone, the annotation that asked for this can never bring it about again.
          sh`rm -rf ${PATHS.staged} ${WORK}`,
        ],
      });
    }
    const { cluster } = await awaitApi(host);
    // The master may be another host than before.
    await restartKubeProxy(cluster, site);
    for (const { metadata } of await cluster.list(NODES)) {
      const hasLeftSince = MARKS_ANNOTATION in (metadata.annotations ?? {}) && !nodes.includes(metadata.name);
      if (hasLeftSince) await cluster.delete(NODES, metadata);
    }
  });
}
