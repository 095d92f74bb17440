import type { Command } from 'commander';
import { count, listSome } from '../../../domain/resource/text.js';
import type { ConnectOptions } from '../../resources/session.js';
import { examples, withKubeconfigFlags, withSession } from '../command.js';
import { confirm, print } from '../output.js';

export const group = 'Act on purpose:';

export function define(program: Command): void {
  const command = program
    .command('approve')
    .summary('let the values that wait in a wave of a Rollout go')
    .description(
      'Prints the values that wait for a person and the clusters that they would reach, and approves those values. One that arrives later is not covered.',
    )
    .argument('<name>', 'a Rollout')
    .option('--wave <name>', 'the wave (default: the first in which a value waits)')
    .option('-y, --yes', 'do not ask');
  withKubeconfigFlags(command)
    .addHelpText('after', examples('metalflow approve stores', 'metalflow approve stores --wave rest --yes'))
    .action(async (name: string, options: ConnectOptions & { wave?: string; yes?: boolean }) => {
      const { approve, findWaitingValues } = await import('../../resources/rollouts.js');
      await withSession(options, async (session) => {
        const waiting = await findWaitingValues(session, name, options.wave);
        for (const { name: value, clusters } of waiting.values)
          print(`${value} would reach ${count(clusters.length, 'cluster')}: ${listSome(clusters, 10)}`);
        const what = `${count(waiting.values.length, 'value')} for the wave ${waiting.wave}`;
        await confirm(`Approve ${what}?`, options.yes);
        await approve(session, waiting);
        print(`Approved ${what}.`);
      });
    });
}
