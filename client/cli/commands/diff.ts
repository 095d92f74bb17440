import type { Command } from 'commander';
import type { ClusterDiff } from '../../cluster/diff.js';
import type { ConnectOptions } from '../../resources/session.js';
import { examples, outputFlag, withConnectionFlags, withSession, type OutputOptions } from '../command.js';
import { indent, report, table, warn } from '../output.js';

export const group = 'See what is going on:';

type Options = ConnectOptions & OutputOptions & { allNamespaces?: boolean; selector?: string };

export function define(program: Command): void {
  const command = program
    .command('diff')
    .summary('show where nodes differ from their accepted settings')
    .description(
      'Looks at every node of a kubeadm cluster, and prints one line for each difference. Without a name it looks at every such cluster of the namespace. It writes nothing, and exits with 1 if a node differs or cannot be compared.',
    )
    .argument('[name]', 'a Provisioning or its cluster')
    .option('-A, --all-namespaces', 'look in every namespace')
    .option('-l, --selector <labels>', 'look only at Provisionings with these labels, such as ring=canary');
  withConnectionFlags(command)
    .addOption(outputFlag())
    .addHelpText('after', examples('metalflow diff edge-01', 'metalflow diff --selector ring=canary -o json'))
    .action(diff);
}

async function diff(name: string | undefined, options: Options): Promise<void> {
  if (name && (options.selector || options.allNamespaces)) {
    throw new Error('Give either a name, or --selector and --all-namespaces.');
  }
  const { diffClusters, clustersToDiff } = await import('../../cluster/diff.js');
  const clusters = await withSession(options, async (session) =>
    diffClusters(session.api, await clustersToDiff(session, { ...options, name })),
  );
  report(options, { clusters }, () =>
    clusters
      .map((cluster) => (name ? linesOf(cluster) : `${titleOf(cluster)}\n${indent(linesOf(cluster))}`))
      .join('\n'),
  );
  for (const cluster of clusters) for (const gap of cluster.gaps) warn(`warning: ${titleOf(cluster)}: ${gap}`);
  if (clusters.some(({ differences, gaps }) => differences.length + gaps.length > 0)) process.exitCode = 1;
}

const titleOf = ({ namespace, name }: ClusterDiff): string => `${namespace}/${name}`;

function linesOf({ differences, gaps }: ClusterDiff): string {
  if (differences.length === 0) return gaps.length > 0 ? 'Not every node was compared.' : 'No node differs.';
  return table(
    differences.map(({ node, subject, setting, wanted, observed }) => [
      node,
      subject,
      setting,
      `${wanted} -> ${observed}`,
    ]),
  );
}
