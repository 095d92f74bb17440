import type { Difference } from './diff.js';

export type RepairExtent = 'urgent' | 'all';

/** The differences that are put right with no gate and no restart. */
export function isRepairedAtOnce({ repair }: Pick<Difference, 'repair'>, extent: RepairExtent = 'all'): boolean {
  return repair === 'urgent' || (repair === 'atOnce' && extent !== 'urgent');
}

/** The hand edits that only the node gate can undo. */
export function needsGate({ repair, isInherited }: Difference): boolean {
  return !isInherited && (repair === 'gated' || repair === 'onRequest');
}

export function namesOfDifferences(differences: Difference[]): string[] {
  const nameOf = ({ subject, setting }: Difference): string => {
    if (setting === 'file') return subject;
    if (setting === 'hold') return `the hold on ${subject}`;
    return subject.startsWith('/') ? `${setting} in ${subject}` : `the ${subject} ${setting}`;
  };
  return [...new Set(differences.map(nameOf))];
}
