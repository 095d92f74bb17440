import type { KubeNode, Secret } from '../resource/builtin.js';
import { waiting, type Problem } from '../resource/problem.js';
import { listSome } from '../resource/text.js';
import { builderRun } from './builders.js';
import type { VinoFacts } from './facts.js';
import { isBuiltBy, type HostClaim } from './host-claim.js';
import { bareMetalHost, updatedHost, updatedSecret, vmSecrets, type VmHost } from './host-objects.js';
import type { HostPlan } from './host-plan.js';
import { BRIDGE_KEY } from './names.js';
import type { NetworkDataRenderer } from './network-data.js';
import type { ValidVino } from './validation.js';

/** The objects of one VM that are missing or differ, as they should be. */
export interface VmWrites {
  secrets: Secret[];
  host?: VmHost;
}

export interface Publication {
  writes: VmWrites[];
  waits: Problem[];
}

/** Throws if any VM of the host cannot be published, so that a faulty template changes nothing there. */
export function planPublication(
  facts: VinoFacts & { vino: ValidVino },
  { node, claim, plan }: { node: KubeNode; claim: HostClaim; plan: HostPlan },
  render: NetworkDataRenderer,
): Publication {
  const { vino, runtimeNamespace } = facts;
  if (plan.awaitsBridge) {
    const message = `Waiting for the node labeler to report the bridge's address in the label ${BRIDGE_KEY}.`;
    return { writes: [], waits: [waiting('WaitingForBridge', message)] };
  }
  const pod = facts.pods.get(node.metadata.name);
  const writes: VmWrites[] = [];
  const unbuilt: string[] = [];
  const leaving: string[] = [];
  for (const vm of plan.vms) {
    const stored = facts.bareMetalHosts.get(vm.bmh);
    const host = bareMetalHost(vino, node, vm, runtimeNamespace);
    const differs = updatedHost(vino, host, stored) !== undefined;
    const secrets = vmSecrets(vino, vm, render(plan, vm), runtimeNamespace).filter((secret) =>
      updatedSecret(vino, secret, facts.secrets.get(secret.metadata.name)),
    );
    if (stored?.metadata.deletionTimestamp) leaving.push(vm.bmh);
    else if (!stored && !isBuiltBy(claim, vm.name, builderRun(pod))) unbuilt.push(vm.name);
    else if (differs || secrets.length > 0) writes.push({ secrets, host: differs ? host : undefined });
  }

  const waits: Problem[] = [];
  if (leaving.length > 0) {
    waits.push(
      waiting('WaitingForDeletion', `Waiting for BareMetalHost ${listSome(leaving)} to go, to make it again.`),
    );
  }
  const needsRestart = unbuilt.filter((vm) => claim.unbuilt?.[vm] === builderRun(pod) && builderRun(pod));
  if (needsRestart.length > 0) {
    const how = `When its VMs may stop, run: kubectl -n ${runtimeNamespace} delete pod ${pod?.metadata.name}`;
    waits.push(
      waiting('BuilderRestartNeeded', `The builder needs a restart to create ${listSome(needsRestart)}. ${how}`),
    );
  } else if (unbuilt.length > 0)
    waits.push(waiting('Progressing', `Waiting for the builder to create ${listSome(unbuilt)}.`));
  return { writes, waits };
}
