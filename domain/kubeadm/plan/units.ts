import { stepsIn, type Plan, type Step } from '../steps.js';
import { mastersOf } from './roster.js';
import type { Situation } from './situation.js';

/** The masters are one unit of work, and each batch of workers is another. Other steps disturb no running node. */
function unitOf(step: Step, index: number): string | undefined {
  if (step.kind === 'snapshot' || step.kind === 'upgradeControlPlane') return 'upgrade the masters';
  if (step.kind !== 'change' && step.kind !== 'upgradeKubelets') return undefined;
  if (!step.nodes.some(({ controlPlane }) => controlPlane)) return `batch ${index}`;
  return step.kind === 'change' ? 'change the masters' : 'upgrade the masters';
}

/** How many steps come before the second unit, which may start only if the window is still open then. */
export function stepsInFirstUnit(plan: Plan): number {
  const units = stepsIn(plan).map(unitOf);
  const first = units.find(Boolean);
  const second = units.findIndex((unit) => unit !== undefined && unit !== first);
  return second < 0 ? Infinity : second;
}

/** A unit that a crash or an edit has cut off. It is finished whatever the time. */
export function isUnitUnderWay({ members, facts, wanted }: Situation): boolean {
  const masters = mastersOf(members);
  const isBehind = ({ membership }: (typeof members)[number]): boolean => membership.version !== wanted.version;
  const isUpgradingMasters =
    masters.some(({ membership }) => membership.newestVersion === wanted.version) &&
    masters.some((master) => isBehind(master) && master.membership.upgraded !== wanted.version);
  const changes = masters.map(({ host }) => host.changes.map(({ digest }) => digest).join());
  return (
    isUpgradingMasters ||
    new Set(changes).size > 1 ||
    members.some((member) => isBehind(member) && facts.cluster?.nodes.get(member.node.name)?.draining)
  );
}
