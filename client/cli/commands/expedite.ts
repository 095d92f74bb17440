import type { Command } from 'commander';
import type { ConnectOptions } from '../../resources/session.js';
import { examples, withConnectionFlags, withSession, withWaitFlags, type WaitFlags } from '../command.js';
import { print } from '../output.js';

export const group = 'Act on purpose:';

export function define(program: Command): void {
  const command = program
    .command('expedite')
    .summary("let one cluster's held change go now")
    .description(
      'Lets the change that waits on this cluster skip waves, approvals, windows, freezes and the need to be healthy. ' +
        'It does so even if its Rollout is suspended or has halted that change. It covers no later change.',
    )
    .argument('<name>', 'a Provisioning or its cluster');
  withConnectionFlags(withWaitFlags(command, 'the change is done'))
    .addHelpText('after', examples('metalflow expedite store-0412 --wait'))
    .action(async (name: string, options: ConnectOptions & WaitFlags) => {
      const [{ expedite }, { waitIfAsked }] = await Promise.all([
        import('../../resources/rollouts.js'),
        import('../progress.js'),
      ]);
      await withSession(options, async (session) => {
        const { resources, values } = await expedite(session, name);
        print(`${name} takes its change now: ${values}.`);
        await waitIfAsked(session, resources, options);
      });
    });
}
