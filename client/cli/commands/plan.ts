import type { Command } from 'commander';
import type { PlannedObject } from '../../plan.js';
import type { ConnectOptions } from '../../session.js';
import { examples, filesFlag, outputFlag, withConnectionFlags, withSession, type OutputOptions } from '../command.js';
import { indent, report, warn } from '../output.js';
import { nodeTable, titleOf } from '../reports.js';

export const group = 'Describe clusters:';

export function define(program: Command): void {
  const command = program
    .command('plan')
    .summary('show the hosts and steps that apply would take')
    .description(
      'Checks the files, finds the hosts and lists the steps that the workflows would run. It writes nothing, and exits with 1 if a cluster would stall.',
    )
    .addOption(filesFlag().makeOptionMandatory());
  withConnectionFlags(command)
    .addOption(outputFlag())
    .addHelpText('after', examples('metalflow plan -f cluster.yaml', 'metalflow plan -f sites/ -o json'))
    .action(plan);
}

async function plan(options: ConnectOptions & OutputOptions & { filename: string[] }): Promise<void> {
  const [{ KINDS }, { loadManifests }] = await Promise.all([
    import('../../../domain/kinds.js'),
    import('../../manifest-files.js'),
  ]);
  const manifests = await loadManifests(options.filename, KINDS, options.namespace);
  const { planManifests } = await import('../../plan.js');
  const result = await withSession(options, (session) => planManifests(session, manifests));
  for (const warning of result.warnings) warn(`warning: ${warning}`);
  report(options, result, () => result.objects.map(describe).join('\n'));
  if (result.objects.some(({ obstacle }) => obstacle?.needsAPerson)) process.exitCode = 1;
}

function describe(object: PlannedObject): string {
  const { isNew, nodes = [], steps, obstacle } = object;
  const body = [
    nodes.length > 0 &&
      nodeTable(
        nodes.map(({ message, ...node }) => (obstacle ? node : { ...node, message })),
        false,
      ),
    steps?.map((summary, index) => `${index + 1}. ${summary}`).join('\n'),
    obstacle && `Would ${obstacle.needsAPerson ? 'stall' : 'wait'} (${obstacle.reason}):\n${indent(obstacle.message)}`,
    steps?.length === 0 && !obstacle && 'Nothing to do.',
  ].filter(Boolean);
  return [`${titleOf(object)} (${isNew ? 'new' : 'exists'})`, ...body.map((part) => indent(String(part)))].join('\n');
}
