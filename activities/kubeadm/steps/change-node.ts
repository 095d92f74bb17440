import { extraServerNames, runningNodeConfig } from '../../../domain/kubeadm/config.js';
import { podsReplacedBy } from '../../../domain/kubeadm/gate/node-health.js';
import { runningVersionOf } from '../../../domain/kubeadm/hosts/install-state.js';
import { namesServer } from '../../../domain/kubeadm/kubeconfig.js';
import type { Step } from '../../../domain/kubeadm/steps/index.js';
import { readersOf, type ItemChange } from '../../../domain/node/diff.js';
import {
  BOOT,
  isKernelItem,
  keyOfItem,
  pathOfItem,
  repairOf,
  type Component,
  type NodeItem,
} from '../../../domain/node/items.js';
import { manifestPath, PATHS, PKI, STATIC_PODS } from '../../../domain/node/paths.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { isApiReady } from '../cluster-access.js';
import { assertQuorumWithout } from '../gate/admit.js';
import { isOnlyMaster, losesApi, nodeComesBack, yieldVirtualIp } from '../gate/comeback.js';
import {
  readChange,
  throughGate,
  type GateOutcome,
  type Judge,
  type KeptFiles,
  type Rebooting,
} from '../gate/node-gate.js';
import { hostChanged, unlessFailing, type InspectedMember } from '../node-access.js';
import {
  applyItems,
  assertWritable,
  describeIneffective,
  oweRestarts,
  pickChanges,
  type Picks,
} from '../node/apply.js';
import { askToReboot } from '../node/boot.js';
import type { Inspection, KubeadmPart } from '../node/inspect.js';
import { tryLogins } from '../node/logins.js';
import { tryMirrors } from '../node/mirrors.js';
import { withNewPod } from '../node/new-pods.js';
import { targetOf, type NodeTarget } from '../node/target.js';
import { configuredNode, type StepScope } from '../step-scope.js';
import { changeKubeProxy } from './kube-proxy.js';
import { markPrepared } from './prepare-node.js';

const SERVER_CERTIFICATE = `${PKI}/apiserver.crt`;

/** What kubeadm renders of each component. */
const KUBEADM_PARTS: Record<Component, KubeadmPart[]> = {
  host: ['images'],
  kubelet: ['kubelet'],
  controlPlane: ['controlPlane'],
  kubeProxy: [],
};

/** The files that a component's change writes besides its items. */
const OTHER_FILES: Partial<Record<Component, string[]>> = {
  host: [PATHS.prepared],
  controlPlane: [SERVER_CERTIFICATE, `${PKI}/apiserver.key`],
};

export type ChangeOrder = Pick<Step<'changeNode'>, 'component' | 'isRecovery' | 'awaitsHealth' | 'repairsDrift'>;

/** Gives one component of a node its settings, through the gate. After a reboot, a second call judges the node. */
export function changeNode(scope: StepScope, node: ClusterNode, order: ChangeOrder): Promise<GateOutcome> {
  const { component, isRecovery, awaitsHealth, repairsDrift } = order;
  const picks: Picks = (item, repair) =>
    item.component === component &&
    !['never', 'inherited'].includes(repair) &&
    (repair !== 'onRequest' || repairsDrift);
  let files: KeptFiles = { paths: [], readers: [] };
  return throughGate(scope, node, {
    isRecovery,
    keeps: { component, files: () => files },
    async prepare(member) {
      if (component === 'kubeProxy') return undefined;
      const target = await targetOf(scope, member);
      const inspection = await prepareChange(scope, member, target, component, picks);
      files = filesToKeep(inspection, component, picks);
      if (component !== 'host') return undefined;
      return (await tryMirrors(target, inspection)) ?? tryLogins(target, inspection);
    },
    async act(member) {
      const judge = await (component === 'kubeProxy'
        ? changeKubeProxy(scope, member, runningConfigOf(scope, member))
        : applyComponent(scope, member, { component, picks, readers: files.readers }));
      return awaitsHealth || typeof judge === 'object' ? judge : undefined;
    },
  });
}

export function runningConfigOf(scope: StepScope, member: InspectedMember): string {
  return runningNodeConfig(scope, configuredNode(scope, member), runningVersionOf(member.report));
}

/** All that restarts nothing and may outlast the host's timer: packages, swap and images. */
async function prepareChange(
  scope: StepScope,
  member: InspectedMember,
  target: NodeTarget,
  component: Component,
  picks: Picks,
): Promise<Inspection> {
  const { host, report } = member;
  const inspection = await target.inspect();
  const changes = pickChanges(inspection, picks);
  assertWritable(host, changes);
  const isSlow = ({ kind }: NodeItem): boolean => kind === 'package' || kind === 'swapOff';
  if (changes.some(({ item }) => isSlow(item)))
    await applyItems(target, { picks: (item, repair) => isSlow(item) && picks(item, repair) });
  if (component === 'controlPlane') await host.kubeadm.pullImages(runningConfigOf(scope, member));

  // Only a change that begins is owed a reboot. One that goes on after it is judged by what the boot has brought.
  const isOpen = report.changes.some((change) => change.component === component && change.state === 'open');
  if (!isOpen && readersOf(changes.map(({ item }) => item)).includes(BOOT))
    await oweRestarts(host, inspection.seen, [BOOT]);
  return inspection;
}

/** They are put back in this order, so a file comes before what makes a process read it. */
function filesToKeep(inspection: Inspection, component: Component, picks: Picks): KeptFiles {
  const changed = pickChanges(inspection, picks).map(({ item }) => item);
  const isKept = (item: NodeItem): boolean =>
    isKernelItem(item)
      ? changed.includes(item) && inspection.seen.kernel[keyOfItem(item)] !== undefined
      : picks(item, repairOf(item));
  const items = inspection.items.filter(isKept);
  const stateFiles = items.flatMap((item) =>
    item.kind === 'file' ? (item.invalidates ?? []).map(({ path }) => ({ path, item })) : [],
  );
  const all = [...stateFiles, ...items.map((item) => ({ path: pathOfItem(item), item }))];
  return {
    paths: [...new Set([...(OTHER_FILES[component] ?? []), ...all.flatMap(({ path }) => path ?? [])])],
    readers: all.flatMap(({ path, item: { readBy = [] } }) =>
      readBy.filter((process) => !STATIC_PODS.includes(process)).map((process) => ({ process, path })),
    ),
  };
}

async function applyComponent(
  scope: StepScope,
  member: InspectedMember,
  { component, picks, readers }: { component: Component; picks: Picks } & Pick<KeptFiles, 'readers'>,
): Promise<Judge | Rebooting | undefined> {
  const { host } = member;
  const hurried = new Set<string>();
  const beforeWriting = async (changes: ItemChange[]): Promise<void> => {
    const replaced = STATIC_PODS.filter((pod) => changes.some(({ item }) => pathOfItem(item) === manifestPath(pod)));
    if (losesApi(replaced) && (await isOnlyMaster(member)))
      for (const pod of [...replaced, 'kube-apiserver']) hurried.add(pod);
    // A kubelet that has started with no API server would keep the old pods.
    else if (replaced.length && !(await unlessFailing(isApiReady(host)))) for (const pod of replaced) hurried.add(pod);
    await yieldVirtualIp(scope, member, readersOf(changes.map(({ item }) => item)));
  };
  const options = { picks, restarts: () => true, beforeWriting };
  // kubeadm reads its patches from the host, so the user's files go there before it renders.
  if (component !== 'host' && scope.settings.fileHashes)
    await applyItems(await targetOf(scope, member), { ...options, defersRestarts: true });
  if (component === 'controlPlane') await completeServerCertificate(scope, member);
  const { awaitsBoot, ineffective } = await applyItems(
    await targetOf(scope, member, KUBEADM_PARTS[component]),
    options,
  );
  // Left to the kubelet, the cluster would have no API for the old pod's whole grace period.
  if (hurried.size) await host.kubeadm.restartPods([...hurried], true);
  if (ineffective.length) throw host.problem('retry', 'ReconfigureFailed', describeIneffective(ineffective));
  if (awaitsBoot.length) {
    await assertQuorumWithout(member);
    await yieldVirtualIp(scope, member, STATIC_PODS);
    return { bootId: await askToReboot(member) };
  }

  // The host knows what differs from the kept files, also when an earlier attempt did the writing.
  const change = await readChange(member, component);
  if (!change) throw hostChanged(host);
  if (component === 'host') await markPrepared(scope, member);
  const restartsRuntime = readers.some(
    ({ process, path = '' }) => process === 'containerd' && change.replaced.includes(path),
  );
  // Running pods would not show that the sandbox image cannot be had. It comes last, since it may outlast the timer.
  if (restartsRuntime) await host.kubeadm.pullImages(runningConfigOf(scope, member));
  const isResumed = member.report.changes.some((each) => each.component === component && each.state === 'open');
  if (!isResumed && change.replaced.every((path) => path === PATHS.prepared)) return undefined;
  const judge = nodeComesBack(scope, member, {
    since: change.keptAt,
    restartedPods: podsReplacedBy(change, STATIC_PODS),
  });
  return restartsRuntime || component === 'kubelet' ? withNewPod(scope, member, judge) : judge;
}

async function completeServerCertificate(scope: StepScope, member: InspectedMember): Promise<void> {
  const { os, kubeadm } = member.host;
  const certificate = (await os.files.read(SERVER_CERTIFICATE))?.toString() ?? '';
  if (!extraServerNames(scope).every((name) => namesServer(certificate, name)))
    await kubeadm.issueServerCertificate(runningConfigOf(scope, member));
}
