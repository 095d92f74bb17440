import type { Command } from 'commander';
import type { ConnectOptions } from '../../resources/session.js';
import { examples, withConnectionFlags, withSession } from '../command.js';
import { checkNewFile } from '../new-file.js';
import { print, warn } from '../output.js';

export const group = 'See what is going on:';

export function define(program: Command): void {
  withConnectionFlags(program.command('support-bundle'))
    .summary('collect the evidence about a site into one archive')
    .description(
      "Writes the status, Events and workflow history of a cluster's resources, and each node's facts and logs, to a " +
        '.tar.gz. It reads no Secret into it, and dials the hosts from this machine.',
    )
    .argument('<name>', 'a resource or a cluster')
    .option('-o, --output <file>', 'the archive to write (default: NAME-support-TIME.tar.gz)')
    .addHelpText('after', examples('metalflow support-bundle edge-01'))
    .action(async (name: string, options: ConnectOptions & { output?: string }) => {
      const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
      const file = options.output ?? `${name.replace(/[^-.\w]/g, '-')}-support-${time}.tar.gz`;
      checkNewFile(file);
      const { writeSupportBundle } = await import('../../diagnosis/support-bundle.js');
      const missing = await withSession(options, (session) => writeSupportBundle(session, name, file));
      for (const part of missing) warn(`warning: it lacks ${part}`);
      print(`Wrote ${file}. It holds names, addresses and log lines, but no key or token.`);
    });
}
