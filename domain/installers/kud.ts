import type { KudFacts } from '../kud/facts.js';
import { NODE_STATES } from '../kud/node-states.js';
import { decideRun, planKud, planStop, recordedRun } from '../kud/plan.js';
import { fleetFields, type FleetSpec } from '../provisioning/fleet-schema.js';
import type { InstallerRules } from '../provisioning/installer-rules.js';
import { refuseForeign } from '../provisioning/objects.js';
import type { InstallerWork, PlannedStep } from '../provisioning/plan-types.js';
import { openRequests } from '../provisioning/requests.js';

function workOf(steps: PlannedStep[]): InstallerWork | undefined {
  return steps.length ? { steps, isSettled: false } : undefined;
}

export const kudRules: InstallerRules<KudFacts> = {
  check(spec, nodes) {
    const message = 'works only with spec.kubeadm; remove it, or install with kubeadm';
    const paths = nodes.flatMap(({ path, pool, labels, taints }) => [
      pool && [...path, 'pool'],
      labels && [...path, 'labels'],
      taints && [...path, 'taints'],
    ]);
    if (spec.deletionPolicy === 'Reset') paths.push(['spec', 'deletionPolicy']);
    for (const field of Object.keys(fleetFields) as (keyof FleetSpec)[]) if (spec[field]) paths.push(['spec', field]);
    return paths.flatMap((path) => (path ? [{ path, message }] : []));
  },

  // How the Job ended must not be lost.
  observe: (facts) => ({ kud: recordedRun(facts) }),

  withState(node, facts) {
    const run = recordedRun(facts);
    return { ...node, state: node.installed && run ? NODE_STATES[run.phase] : 'Claimed' };
  },

  generationOf: (cluster, parsed, facts) => decideRun(cluster, parsed, facts).run.generation,

  refuse: (cluster, _parsed, { kud }) =>
    (refuseForeign(kud.inventorySecret, 'Secret', cluster) ?? refuseForeign(kud.job, 'Job', cluster))?.toObstacle(),

  plan(cluster, parsed, facts) {
    const decision = decideRun(cluster, parsed, facts);
    const { steps, failure } = planKud(cluster, parsed, decision, facts);
    const isStarting = decision.run.phase === 'Pending';
    return {
      work: workOf(steps),
      // A retry of a run that has not failed is spent, or it would undo the next stall unasked.
      spent: isStarting || decision.isAdopted ? undefined : openRequests(facts.provisioning),
      failure: failure?.toObstacle(),
      // KUD works on every node at once. An installed cluster can do without one for a while.
      needsEveryHost: isStarting,
    };
  },

  planRemoval: (cluster, facts) => workOf(facts.provisioning.status?.kud ? planStop(cluster.name, facts) : []),
};
