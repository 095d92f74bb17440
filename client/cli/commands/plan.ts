import type { Command } from 'commander';
import type { PlannedObject } from '../../plan/plan.js';
import type { ConnectOptions } from '../../resources/session.js';
import { examples, filesFlag, outputFlag, withConnectionFlags, withSession, type OutputOptions } from '../command.js';
import { indent, report, warn } from '../output.js';
import { changeLine, patchLines, summaryOf } from '../plan-summary.js';
import { nodeTable, titleOf } from '../reports.js';

export const group = 'Describe clusters:';

const PROGRESS_MS = 5_000;

export function define(program: Command): void {
  const command = program
    .command('plan')
    .summary('show the hosts and steps that apply would take')
    .description(
      'Checks the files, finds the hosts, inspects those of kubeadm clusters, and lists the steps that the workflows would run. It writes nothing, and exits with 1 if a cluster would stall.',
    )
    .addOption(filesFlag().makeOptionMandatory())
    .option('--offline', 'connect to no host');
  withConnectionFlags(command)
    .addOption(outputFlag())
    .addHelpText('after', examples('metalflow plan -f cluster.yaml', 'metalflow plan -f sites/ -o json'))
    .action(plan);
}

async function plan(
  options: ConnectOptions & OutputOptions & { filename: string[]; offline?: boolean },
): Promise<void> {
  const [{ KINDS }, { loadManifests }] = await Promise.all([
    import('../../../domain/kinds.js'),
    import('../../resources/manifest-files.js'),
  ]);
  const manifests = await loadManifests(options.filename, KINDS, options.namespace);
  const { planManifests } = await import('../../plan/plan.js');
  let progress = 'Looking at the hosts.';
  const onProgress = (done: number, all: number): void => void (progress = `Looked at ${done} of ${all} clusters.`);
  const timer = setInterval(() => warn(progress), PROGRESS_MS);
  const result = await withSession(options, (session) =>
    planManifests(session, manifests, { offline: options.offline, onProgress }),
  ).finally(() => clearInterval(timer));
  for (const warning of result.warnings) warn(`warning: ${warning}`);
  report(options, result, () => [...result.objects.map(describe), summaryOf(result.objects) ?? []].flat().join('\n'));
  if (result.objects.some(({ obstacle }) => obstacle?.needsAPerson)) process.exitCode = 1;
}

function describe(object: PlannedObject): string {
  const { isNew, nodes = [], steps, numberedSteps = steps, changes, patches, held, obstacle } = object;
  let number = 0;
  const mark = (summary: string): string => (summary === numberedSteps?.[number] ? `${++number}.` : '-');
  const body = [
    nodes.length > 0 &&
      nodeTable(
        nodes.map(({ message, ...node }) => (obstacle ? node : { ...node, message })),
        false,
      ),
    changes?.map(changeLine).join('\n'),
    patches?.map(patchLines).join('\n'),
    held && `Held (${held.reason}): ${held.message}`,
    steps?.map((summary) => `${mark(summary)} ${summary}`).join('\n'),
    obstacle && `Would ${obstacle.needsAPerson ? 'stall' : 'wait'} (${obstacle.reason}):\n${indent(obstacle.message)}`,
    steps?.length === 0 && !obstacle && !held && 'Nothing to do.',
  ].filter(Boolean);
  return [`${titleOf(object)} (${isNew ? 'new' : 'exists'})`, ...body.map((part) => indent(String(part)))].join('\n');
}
