import type { KubeadmHost } from '../../../adapters/kubeadm/kubeadm-host.js';
import { initConfig } from '../../../domain/kubeadm/config.js';
import { CNI_FOLDER } from '../../../domain/kubeadm/containerd.js';
import { virtualDevice } from '../../../domain/kubeadm/hosts/host-checks.js';
import { ownerFileOf, preparedMark, runningVersionOf } from '../../../domain/kubeadm/hosts/install-state.js';
import { keepalivedFiles } from '../../../domain/kubeadm/keepalived.js';
import { NODE_TOOLS } from '../../../domain/kubeadm/spec/needs.js';
import { PATHS, STATE } from '../../../domain/node/paths.js';
import { checksPodTraffic } from '../../../domain/kubeadm/network/pod-traffic.js';
import { KUBERNETES_PACKAGES } from '../../../domain/kubeadm/preparation.js';
import { keepsSwap, packageRepositoryOf } from '../../../domain/kubeadm/settings.js';
import { isMaster } from '../../../domain/kubeadm/steps/context.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import type { Problem } from '../../../domain/resource/problem.js';
import { readProxy } from '../inputs.js';
import { hostChanged, readReport, withInspectedHost, type InspectedHost } from '../node-access.js';
import { configuredNode, type StepScope } from '../step-scope.js';
import { writePatchRecord } from './patch-node.js';
import { installPinnedRuntime } from './pin-runtime.js';
import { mendDrift, setUpSystem } from './repair-host.js';
import { confirmContainerd, setUpContainerd } from './set-up-containerd.js';
import { refusedLogin } from './set-up-registries.js';
import { mendFiles } from './write-files.js';

/** Brings a host to where kubeadm can make a node of it. */
export function prepareNode(scope: StepScope, node: ClusterNode): Promise<void> {
  return withInspectedHost(scope, node, async (found) => {
    await installTools(scope, found);
    const config = configOfHost(scope, found);
    const objection = await found.host.kubeadm.validate(config);
    if (objection) throw invalidConfig(found.host, objection);
    const refusal = await refusedLogin(scope, found.host);
    if (refusal) throw found.host.problem('stall', 'RegistryLoginRefused', `${refusal} Correct the Secret.`);
    await configureHost(scope, found);
    // A restore prepares a member too, which has shown that it runs.
    if (found.holds !== 'member') {
      await confirmContainerd(scope, found.host);
      await mendFiles(scope, found);
      if (scope.reboot) await writePatchRecord(found, { ...found.report.patches, spared: scope.reboot });
      await markUnproven(scope, found);
    }
    await mendDrift(scope, { ...found, report: await readReport(found.host, node) }, 'all');
    if (isMaster(node)) await found.host.kubeadm.pullImages(config);
    await markPrepared(scope, found);
  });
}

export function invalidConfig(host: KubeadmHost, objection: string): Problem {
  return host.problem('stall', 'KubeadmConfigInvalid', `kubeadm refuses spec.kubeadm.config:\n${objection}`);
}

export function configOfHost(scope: StepScope, found: InspectedHost): string {
  const version = found.holds === 'member' ? runningVersionOf(found.report) : scope.version;
  return initConfig(scope, configuredNode(scope, found), version);
}

/** The part that restarts nothing. On a node that has joined, it leaves Kubernetes' own packages alone. */
export async function installTools(scope: StepScope, found: InspectedHost): Promise<void> {
  const { node, host, report, holds } = found;
  const { files } = host.os;
  await files.makePrivateFolder(STATE);
  await files.write(PATHS.owner, JSON.stringify(ownerFileOf(scope)));
  await setUpSystem(host, report.live, scope.settings);
  if (!keepsSwap(scope.settings)) await host.node.turnSwapOff();

  // The repository's key comes over HTTPS.
  await installPackages(scope, host, [], ['ca-certificates']);
  const tools = [...NODE_TOOLS];
  if (holds !== 'member') await installPinnedRuntime(scope, found);
  if (!report.system.containerd && !scope.containerd) tools.push('containerd');
  if (isMaster(node) && scope.settings.virtualIP) tools.push('keepalived');
  await installPackages(scope, host, holds === 'member' ? [] : KUBERNETES_PACKAGES, tools);

  // The Kubernetes project's kubelet brings the plugins along. A distribution's may not.
  if ((await files.list([`${CNI_FOLDER}/bridge`])).length > 0) return;
  await installPackages(scope, host, [], ['containernetworking-plugins']);
  await host.node.linkCniPlugins();
}

/** containerd, the virtual IP's files and the API's name. */
export async function configureHost(scope: StepScope, found: InspectedHost): Promise<void> {
  const { node, host, report } = found;
  await setUpContainerd(scope, host, configOfHost(scope, found));
  const { virtualIP } = scope.settings;
  if (isMaster(node) && virtualIP) {
    const device = virtualDevice(report.system.addresses, virtualIP);
    if (!device) throw hostChanged(host);
    for (const [path, text] of Object.entries(keepalivedFiles(virtualIP, device)))
      await host.os.files.write(path, text);
  }
  await host.node.pointStableName(scope.apiAddress);
}

export async function markUnproven({ settings }: StepScope, { host: { os } }: InspectedHost): Promise<void> {
  await (checksPodTraffic(settings) ? os.files.write(PATHS.unproven, '') : os.files.remove([PATHS.unproven]));
}

export async function markPrepared({ digests }: StepScope, { node, host }: InspectedHost): Promise<void> {
  await host.os.files.write(PATHS.prepared, preparedMark(digests.host, isMaster(node)));
}

/** `pinned` are held at the target's version. */
export async function installPackages(
  scope: StepScope,
  host: KubeadmHost,
  pinned: string[],
  others: string[] = [],
): Promise<void> {
  const { api, revision, settings, version } = scope;
  const source = pinned.length ? packageRepositoryOf(settings, version) : undefined;
  await host.os.packages.ensure(
    [...pinned.map((name) => ({ name, version: `${version}-*`, hold: true })), ...others.map((name) => ({ name }))],
    {
      repository: source && { name: 'kubernetes', ...source },
      // From 1.32 on, kubeadm's package brings no crictl to debug with.
      extras: pinned.length ? ['cri-tools'] : [],
      proxy: (await readProxy(api, revision.namespace, settings))?.settings,
    },
  );
}
