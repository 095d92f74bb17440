import type { Command } from 'commander';
import type { ConnectOptions } from '../../resources/session.js';
import { examples, outputFlag, withConnectionFlags, withSession, type OutputOptions } from '../command.js';
import { report } from '../output.js';

export const group = 'See what is going on:';

export function define(program: Command): void {
  withConnectionFlags(program.command('inventory'))
    .summary("print a cluster's Ansible inventory")
    .description('Prints hosts.ini for the hosts that a cluster holds, as KUD reads it.')
    .argument('<name>', 'a Provisioning or its cluster')
    .addOption(outputFlag())
    .addHelpText('after', examples('metalflow inventory edge-01 > hosts.ini && ansible -i hosts.ini all -m ping'))
    .action(async (name: string, options: ConnectOptions & OutputOptions) => {
      const { inventoryOf } = await import('../../cluster/installer-output.js');
      const text = await withSession(options, (session) => inventoryOf(session, name));
      report(options, { 'hosts.ini': text }, () => text.trimEnd());
    });
}
