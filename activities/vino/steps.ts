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

function writesOf(step: VinoStep, { context, facts, plan, stillWanted }: StepInput): Write[] {
  const { api } = context;
  const { name } = facts;
  const { daemonSet, allocation, surplus, surplusDaemonSet } = plan;
  switch (step) {
    case 'applyDaemonSet':
      if (!daemonSet) return [];
      return [
        {
          run: () => api.update(DAEMON_SETS, daemonSet.metadata, (stored) => updatedDaemonSet(name, daemonSet, stored)),
        },
      ];
    case 'claimNodes':
      return plan.newNodes.map((host) => ({ host, run: () => claimNode(context, name, host) }));
    case 'allocateAddresses':
      return allocation ? [{ run: () => updatePools(context, allocation, stillWanted) }] : [];
    case 'annotateNodes':
      return plan.annotations.map((annotation) => ({
        host: annotation.host,
        run: () => annotateNode(context, name, annotation),
      }));
    case 'publishVms':
      return plan.publications.flatMap(({ host, writes }) =>
        writes.map((vm) => ({ host, run: () => publishVm(api, facts, vm) })),
      );
    case 'deleteSurplusHosts':
      return surplus?.hosts.map((host) => ({ run: () => deleteAsSeen(api, VM_HOSTS, host) })) ?? [];
    case 'deleteSurplusSecrets':
      return surplus?.secrets.map((secret) => ({ run: () => deleteAsSeen(api, SECRETS, secret) })) ?? [];
    case 'releaseNodes':
      return surplus?.nodes.map((host) => ({ host, run: () => releaseNode(context, name, host) })) ?? [];
    case 'deleteDaemonSet':
      if (!surplusDaemonSet) return [];
      return [
        { run: () => api.delete(DAEMON_SETS, surplusDaemonSet.metadata, { uid: surplusDaemonSet.metadata.uid }) },
      ];
    case 'releaseAddresses': {
      const unwanted = new Set(surplus?.entries.map((entry) => JSON.stringify(entry)));
      const release: VinoPlan['allocation'] = (allocator) => {
        const held = allocator.holdingsOf(keyOf(name)).map(({ entry }) => entry);
        allocator.release(held.filter((entry) => unwanted.has(JSON.stringify(entry))));
      };
      return [{ run: () => updatePools(context, release, stillWanted) }];
    }
  }
}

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
  await mapConcurrently(WRITES_AT_ONCE, writesOf(step, input), attempt);
  return failures;
}
