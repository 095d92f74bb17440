import type { KubeadmHost } from '../../../adapters/kubeadm/kubeadm-host.js';
import { extraServerNames, runningNodeConfig } from '../../../domain/kubeadm/config.js';
import { CONTAINERD_CONFIG } from '../../../domain/kubeadm/containerd.js';
import { ENCRYPTION_CONFIG } from '../../../domain/kubeadm/encryption.js';
import { filesNamedBy, pathOfFile } from '../../../domain/kubeadm/files.js';
import { runningVersionOf } from '../../../domain/kubeadm/hosts/install-state.js';
import { KEEPALIVED_FILES, KEEPALIVED_UNIT } from '../../../domain/kubeadm/keepalived.js';
import { namesServer } from '../../../domain/kubeadm/kubeconfig.js';
import { podsReplacedBy, type Component, type KeptChange } from '../../../domain/kubeadm/gate/node-health.js';
import { KUBELET_CONFIG, manifestPath, PATHS, PKI, STATIC_PODS } from '../../../domain/node/paths.js';
import { isSameManifest } from '../../../domain/kubeadm/gate/static-pods.js';
import { isMaster } from '../../../domain/kubeadm/steps/context.js';
import { kubeletSettingsOf } from '../../../domain/kubeadm/state/hashes.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { nodeComesBack, yieldVirtualIp } from '../gate/comeback.js';
import { readChange, throughGate, type Disturbance, type Judge } from '../gate/node-gate.js';
import { hostChanged, type InspectedMember } from '../node-access.js';
import { configuredNode, type StepScope } from '../step-scope.js';
import { writeEncryptionConfig } from './encrypt-secrets.js';
import { changeKubeProxy } from './kube-proxy.js';
import { configureHost, installTools, markPrepared } from './prepare-node.js';
import { CONTAINERD_FILES } from './set-up-containerd.js';
import { refusedLogin, registryChangeOn, registryPaths } from './set-up-registries.js';
import { gatedFiles, writeFiles } from './write-files.js';

const HOSTS_FILE = '/etc/hosts';
const SERVER_CERTIFICATE = `${PKI}/apiserver.crt`;

type OnMember<T> = (scope: StepScope, member: InspectedMember) => T;

interface Change {
  /** They are put back in this order, so a file comes before what makes a process read it. */
  paths: OnMember<Promise<string[]> | string[]>;
  prepare?: OnMember<Promise<string | void>>;
  act: OnMember<Promise<Judge | undefined>>;
}

const CHANGES: Record<Component, Change> = {
  host: {
    paths: async (scope, { host }) => [
      ...registryPaths(await registryChangeOn(scope, host)),
      ...[...CONTAINERD_FILES, ...KEEPALIVED_FILES, HOSTS_FILE, PATHS.prepared],
    ],
    prepare: (scope, member) => installTools(scope, member).then(() => refusedLogin(scope, member.host)),
    act: changeHost,
  },
  kubelet: {
    paths: (scope, member) => [...gatedFiles(scope, member, 'kubelet').map(pathOfFile), KUBELET_CONFIG],
    act: changeKubelet,
  },
  controlPlane: {
    paths: (scope, member) => [
      ...gatedFiles(scope, member, 'controlPlane').map(pathOfFile),
      ...[ENCRYPTION_CONFIG, SERVER_CERTIFICATE, `${PKI}/apiserver.key`, ...STATIC_PODS.map(manifestPath)],
    ],
    prepare: (scope, member) => member.host.kubeadm.pullImages(runningConfigOf(scope, member)),
    act: changeControlPlane,
  },
  kubeProxy: {
    paths: () => [],
    act: (scope, member) => changeKubeProxy(scope, member, runningConfigOf(scope, member)),
  },
};

export interface ChangeOrder {
  component: Component;
  isRecovery: boolean;
  awaitsHealth: boolean;
}

/** Gives one component of a node its new settings. False if the node did not take them, and has its old ones again. */
export function changeNode(
  scope: StepScope,
  node: ClusterNode,
  { component, isRecovery, awaitsHealth }: ChangeOrder,
): Promise<boolean> {
  const { paths, prepare, act } = CHANGES[component];
  const work: Disturbance = {
    isRecovery,
    keeps: { component, paths: (member) => paths(scope, member) },
    prepare: prepare && ((member) => prepare(scope, member)),
    act: async (member) => {
      const judge = await act(scope, member);
      return awaitsHealth ? judge : undefined;
    },
  };
  return throughGate(scope, node, work);
}

export function runningConfigOf(scope: StepScope, member: InspectedMember): string {
  return runningNodeConfig(scope, configuredNode(scope, member), runningVersionOf(member.report));
}

/** The host knows what differs from the kept files, also when an earlier attempt did the writing. */
async function changeSoFar(member: InspectedMember, component: Component): Promise<KeptChange> {
  const change = await readChange(member, component);
  if (!change) throw hostChanged(member.host);
  return change;
}

async function changeHost(scope: StepScope, member: InspectedMember): Promise<Judge | undefined> {
  const { host, node } = member;
  const { services } = host.os;
  await configureHost(scope, member);
  const { replaced, keptAt } = await changeSoFar(member, 'host');
  if (replaced.some((path) => KEEPALIVED_FILES.includes(path))) await services.restart(KEEPALIVED_UNIT);
  if (isMaster(node) && scope.settings.virtualIP) await services.enable(KEEPALIVED_UNIT);
  // Only a new connection shows that the API answers at its new address.
  if (replaced.includes(HOSTS_FILE)) await services.restart('kubelet');
  await markPrepared(scope, member);
  // Running pods would not show that the new sandbox image cannot be had. It comes last, since it may outlast the timer.
  if (replaced.includes(CONTAINERD_CONFIG)) await host.kubeadm.pullImages(runningConfigOf(scope, member));
  return replaced.some((path) => path !== PATHS.prepared) ? nodeComesBack(scope, member, { since: keptAt }) : undefined;
}

async function changeKubelet(scope: StepScope, member: InspectedMember): Promise<Judge | undefined> {
  const { os, kubeadm } = member.host;
  await writeFiles(scope, member, gatedFiles(scope, member, 'kubelet'));
  for (const [path, text] of Object.entries(await kubeadm.render(runningConfigOf(scope, member), 'kubelet')))
    await os.files.write(path, text);
  const { replaced, keptAt } = await changeSoFar(member, 'kubelet');
  // A new patch may be for the control plane alone.
  const ownFiles = Object.keys(filesNamedBy(kubeletSettingsOf(scope.settings), scope.settings.fileHashes));
  if (![KUBELET_CONFIG, ...ownFiles.map(pathOfFile)].some((path) => replaced.includes(path))) return undefined;
  await os.services.restart('kubelet');
  return nodeComesBack(scope, member, { since: keptAt });
}

async function changeControlPlane(scope: StepScope, member: InspectedMember): Promise<Judge | undefined> {
  const { host } = member;
  const config = runningConfigOf(scope, member);
  await writeFiles(scope, member, gatedFiles(scope, member, 'controlPlane'));
  if (scope.settings.encryption) await writeEncryptionConfig(host, scope.settings.encryption);
  const certificate = (await host.os.files.read(SERVER_CERTIFICATE))?.toString() ?? '';
  if (!extraServerNames(scope).every((name) => namesServer(certificate, name)))
    await host.kubeadm.issueServerCertificate(config);
  await writeManifests(scope, member, await outdatedManifests(host, config, STATIC_PODS));

  const change = await changeSoFar(member, 'controlPlane');
  if (change.replaced.length === 0) return undefined;
  return nodeComesBack(scope, member, { since: change.keptAt, restartedPods: podsReplacedBy(change, STATIC_PODS) });
}

/** By pod, the manifests that `config` makes, where the host has others. */
export async function outdatedManifests(
  host: KubeadmHost,
  config: string,
  pods: string[],
): Promise<Map<string, string>> {
  const rendered = await host.kubeadm.render(config, 'controlPlane');
  const outdated = new Map<string, string>();
  for (const pod of pods) {
    const text = rendered[manifestPath(pod)] ?? '';
    if (!isSameManifest((await host.os.files.read(manifestPath(pod)))?.toString(), text)) outdated.set(pod, text);
  }
  return outdated;
}

export async function writeManifests(
  scope: StepScope,
  member: InspectedMember,
  manifests: Map<string, string>,
): Promise<void> {
  await yieldVirtualIp(scope, member, [...manifests.keys()]);
  for (const [pod, text] of manifests) await member.host.os.files.write(manifestPath(pod), text, { mode: 0o600 });
}
