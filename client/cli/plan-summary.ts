import { count, listSome } from '../../domain/resource/text.js';
import type { PlannedObject } from '../plan/plan.js';
import { indent } from './output.js';

export function changeLine({
  setting,
  from,
  to,
  restarts,
  nodes,
  disruption,
}: NonNullable<PlannedObject['changes']>[number]): string {
  const shown = (value: unknown): string => (value === undefined ? '(not set)' : JSON.stringify(value));
  const effect = `restarts ${restarts.join(', ')}${nodes ? ` on ${listSome(nodes)}` : ''}${disruption ? ', after a drain' : ''}`;
  return `${setting}: ${shown(from)} -> ${shown(to)}${restarts.length ? ` (${effect})` : ''}`;
}

const REBOOT_WORDS = { Yes: 'reboots', No: 'no reboot', IfAsked: 'reboots only if one of them asks for it' };

export function patchLines({ node, packages, reboots }: NonNullable<PlannedObject['patches']>[number]): string {
  const lines = packages.map(({ name, from = '(new)', to }) => indent(`${name} ${from} -> ${to}`));
  const head = packages.length ? count(packages.length, 'package') : 'nothing to install';
  return [`${node}: ${head}, ${REBOOT_WORDS[reboots]}`, ...lines].join('\n');
}

function outlookOf({ isNew, steps = [], changes = [], held, obstacle }: PlannedObject): string {
  if (obstacle) return `would ${obstacle.needsAPerson ? 'stall' : 'wait'} (${obstacle.reason})`;
  if (isNew) return 'would be created';
  const change = changes.map(changeLine).join('; ');
  if (held) return `would hold ${change || 'their change'} (${held.reason})`;
  if (change) return `would change ${change}`;
  return steps.length ? 'would get other steps' : 'would stay as they are';
}

/** Counts alike clusters together. Nothing for a single one. */
export function summaryOf(objects: PlannedObject[]): string | undefined {
  const clusters = objects.filter(({ steps }) => steps !== undefined);
  if (clusters.length < 2) return undefined;
  const groups = new Map<string, string[]>();
  for (const cluster of clusters)
    groups.set(outlookOf(cluster), [...(groups.get(outlookOf(cluster)) ?? []), cluster.name]);
  const lines = [...groups]
    .toSorted(([, a], [, b]) => b.length - a.length)
    .map(([outlook, names]) => `${names.length} ${outlook}: ${listSome(names, 3)}`);
  return `\nSummary of ${count(clusters.length, 'cluster')}:\n${indent(lines.join('\n'))}`;
}
