import { summariesOf, type ProvisioningPlan } from '../../domain/provisioning/plan-types.js';

const NODES_SHOWN = 25;

/** The plan as Markdown, for the Web UI. Names and addresses have passed schemas that allow no markup. */
export function describePlan({ cluster, findings, steps }: ProvisioningPlan): string {
  const nodes = cluster ? [...cluster.nodes, ...cluster.leaving] : (findings?.nodes ?? []);
  const lines = nodes
    .slice(0, NODES_SHOWN)
    .map(({ name, roles, address }) => `- \`${name}\`: ${roles.join(' and ')}${address ? `, at \`${address}\`` : ''}`);
  if (nodes.length > NODES_SHOWN) lines.push(`- and ${nodes.length - NODES_SHOWN} more`);
  return [
    ...(steps.length
      ? [
          '**Plan**',
          summariesOf(steps)
            .map((summary, index) => `${index + 1}. ${summary}`)
            .join('\n'),
        ]
      : []),
    ...(lines.length ? ['**Nodes**', lines.join('\n')] : []),
  ].join('\n\n');
}
