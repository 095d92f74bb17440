import type { KubeadmHost } from '../../../adapters/kubeadm/kubeadm-host.js';
import { PATHS } from '../../../domain/node/paths.js';
import { driftOf, namesApi, preparationFiles, RUNTIME_PACKAGES } from '../../../domain/kubeadm/preparation.js';
import { sysctlsFor, type LivePreparation, type RepairExtent } from '../../../domain/kubeadm/preparation.js';
import type { Settings } from '../../../domain/kubeadm/settings.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { listSome } from '../../../domain/resource/text.js';
import { readReport, withMember, type InspectedHost } from '../node-access.js';
import type { StepScope } from '../step-scope.js';

export function repairHost(scope: StepScope, node: ClusterNode, extent: RepairExtent): Promise<void> {
  return withMember(scope, node, (member) => mendDrift(scope, member, extent));
}

/** Sets again what differs from the preparation, and looks whether that took effect. It restarts nothing. */
export async function mendDrift(scope: StepScope, found: InspectedHost, extent: RepairExtent): Promise<void> {
  const { node, host, report } = found;
  const { live } = report;
  if (driftOf(live, scope, extent).length === 0) return;
  if (!namesApi(live, scope.apiAddress)) await host.node.pointStableName(scope.apiAddress);
  if (extent === 'urgent') await host.node.setUpKernel(sysctlsFor(live));
  else {
    await setUpSystem(host, live, scope.settings);
    await hold(host, live.unheld);
  }

  const left = driftOf((await readReport(host, node)).live, scope, extent);
  if (left.length === 0) return;
  const advice = 'Find what sets it back, such as another configuration tool, and run `metalflow retry`.';
  throw host.problem('stall', 'HostUnfit', `setting ${listSome(left)} had no effect. ${advice}`);
}

/** The modules, the sysctls and the services' drop-ins. systemd reads those when we next restart a service, or at boot. */
export async function setUpSystem(host: KubeadmHost, live: LivePreparation, settings: Settings): Promise<void> {
  const { files } = host.os;
  const outdated = Object.entries(preparationFiles(live, settings)).filter(([path, text]) => live.files[path] !== text);
  for (const [path, text] of outdated) await (text ? files.write(path, text) : files.remove([path]));
  await host.node.setUpKernel(sysctlsFor(live));
}

async function hold({ os }: KubeadmHost, names: string[]): Promise<void> {
  if (names.length === 0) return;
  // A hold that the user has put on the runtime outlasts the cluster. Ours must not.
  const runtime = names.find((name) => RUNTIME_PACKAGES.includes(name));
  if (runtime) await os.files.write(PATHS.heldRuntime, runtime);
  await os.packages.ensure(names.map((name) => ({ name, hold: true })));
}
