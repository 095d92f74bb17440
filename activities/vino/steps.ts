import { DAEMON_SETS, SECRETS } from '../../domain/resource/builtin.js';
import { keyOf } from '../../domain/resource/object.js';
import { Problem, SUPERSEDED } from '../../domain/resource/problem.js';
import { updatedDaemonSet } from '../../domain/vino/daemon-set.js';
import type { VinoFacts } from '../../domain/vino/facts.js';
import { VM_HOSTS } from '../../domain/vino/host-objects.js';
import { withoutPassword } from '../../domain/vino/network-data.js';
import type { VinoObstacle, VinoStep } from '../../domain/vino/outcome.js';
import type { VinoPlan } from '../../domain/vino/plan.js';
import { mapConcurrently } from '../../adapters/concurrently.js';
import type { VinoContext } from './gather-facts.js';
import { annotateNode, claimNode, releaseNode } from './nodes.js';
import { updatePools } from './pools.js';
import { deleteAsSeen, publishVm } from './vm-objects.js';

const WRITES_AT_ONCE = 16;

/** One write, or a few that belong together. If it fails, the others of its step go on. */
interface Write {
  host?: string;
  run: () => Promise<unknown>;
}

export interface StepInput {
  context: VinoContext;
  facts: VinoFacts;
  plan: VinoPlan;
  stillWanted: () => Promise<unknown>;
}

const WRITES: Record<VinoStep, (input: StepInput) => Write[]> = {
  applyDaemonSet({ context: { api }, facts: { name }, plan: { daemonSet } }) {
    if (!daemonSet) return [];
    return [
      { run: () => api.update(DAEMON_SETS, daemonSet.metadata, (stored) => updatedDaemonSet(name, daemonSet, stored)) },
    ];
  },
  claimNodes: ({ context, facts, plan }) =>
    plan.newNodes.map((host) => ({ host, run: () => claimNode(context, facts.name, host) })),
  allocateAddresses: ({ context, plan: { allocation }, stillWanted }) =>
    allocation ? [{ run: () => updatePools(context, allocation, stillWanted) }] : [],
  annotateNodes: ({ context, facts, plan }) =>
    plan.annotations.map((each) => ({ host: each.host, run: () => annotateNode(context, facts.name, each) })),
  publishVms: ({ context: { api }, facts, plan }) =>
    plan.publications.flatMap(({ host, writes }) =>
      writes.map((vm) => ({ host, run: () => publishVm(api, facts, vm) })),
    ),
  deleteSurplusHosts: ({ context: { api }, plan: { surplus } }) =>
    surplus?.hosts.map((host) => ({ run: () => deleteAsSeen(api, VM_HOSTS, host) })) ?? [],
  deleteSurplusSecrets: ({ context: { api }, plan: { surplus } }) =>
    surplus?.secrets.map((secret) => ({ run: () => deleteAsSeen(api, SECRETS, secret) })) ?? [],
  releaseNodes: ({ context, facts, plan: { surplus } }) =>
    surplus?.nodes.map((host) => ({ host, run: () => releaseNode(context, facts.name, host) })) ?? [],
  deleteDaemonSet({ context: { api }, plan: { surplusDaemonSet } }) {
    if (!surplusDaemonSet) return [];
    const { metadata } = surplusDaemonSet;
    return [{ run: () => api.delete(DAEMON_SETS, metadata, { uid: metadata.uid }) }];
  },
  releaseAddresses({ context, facts, plan: { surplus }, stillWanted }) {
    const unwanted = new Set(surplus?.entries.map((entry) => JSON.stringify(entry)));
    const release: VinoPlan['allocation'] = (allocator) => {
      const held = allocator.holdingsOf(keyOf(facts.name)).map(({ entry }) => entry);
      allocator.release(held.filter((entry) => unwanted.has(JSON.stringify(entry))));
    };
    return [{ run: () => updatePools(context, release, stillWanted) }];
  },
};

/** Does one step of a plan for every host that needs it, and gives what failed. */
export async function runStep(step: VinoStep, input: StepInput): Promise<VinoObstacle[]> {
  const stage = step === 'applyDaemonSet' || step === 'deleteDaemonSet' ? 'DaemonSetReady' : 'BMHReady';
  const spec = input.facts.vino?.spec;
  const failures: VinoObstacle[] = [];
  const attempt = async ({ host, run }: Write): Promise<void> => {
    try {
      await run();
    } catch (error) {
      if (!(error instanceof Problem) || error.reason === SUPERSEDED) throw error;
      // The API server quotes what it refuses, and the password is in the DaemonSet.
      const message = spec && stage === 'DaemonSetReady' ? withoutPassword(spec, error.message) : error.message;
      failures.push({ ...error.toObstacle(), message, stage, host });
    }
  };
  await mapConcurrently(WRITES_AT_ONCE, WRITES[step](input), attempt);
  return failures;
}
