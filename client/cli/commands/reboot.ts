import type { Command } from 'commander';
import { REBOOT_ANNOTATION } from '../../../domain/kubeadm/names.js';
import type { ConnectOptions } from '../../resources/session.js';
import { examples, withConnectionFlags, withSession, withWaitFlags, type WaitFlags } from '../command.js';
import { print } from '../output.js';

export const group = 'Act on purpose:';

export function define(program: Command): void {
  const command = program
    .command('reboot')
    .summary("reboot a cluster's nodes, one after the other")
    .description(
      'Drains each node, reboots it, and waits for it to be healthy before the next. The masters go first. A cluster with a maintenance window waits for that.',
    )
    .argument('<name>', 'a Provisioning or its cluster')
    .argument('[nodes...]', 'only these nodes');
  withConnectionFlags(withWaitFlags(command, 'the nodes are back'))
    .addHelpText(
      'after',
      examples(
        'metalflow reboot edge-01 --wait',
        'metalflow reboot edge-01 w-1 w-2',
        `kubectl annotate --overwrite bpa edge-01 ${REBOOT_ANNOTATION}="$(date) nodes=w-1,w-2"`,
      ),
    )
    .action(async (name: string, nodes: string[], options: ConnectOptions & WaitFlags) => {
      const [{ reboot }, { waitIfAsked }] = await Promise.all([
        import('../../resources/requests.js'),
        import('../progress.js'),
      ]);
      await withSession(options, async (session) => {
        const resources = await reboot(session, name, nodes);
        print(`Asked for a reboot of ${nodes.length ? nodes.join(', ') : 'every node'} of ${name}.`);
        await waitIfAsked(session, resources, options);
      });
    });
}
