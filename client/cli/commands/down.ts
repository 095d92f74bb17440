import type { Command } from 'commander';
import { examples } from '../command.js';
import { print } from '../output.js';
import { stateDirFlag } from '../stack-flags.js';

export const group = 'Run Metalflow:';

export function define(program: Command): void {
  program
    .command('down')
    .summary('stop the stack that `up` started')
    .description(
      'Stops the stack and keeps its state. Your clusters run on, and the next `up` resumes unfinished work.',
    )
    .addOption(stateDirFlag())
    .addHelpText('after', examples('metalflow down'))
    .action(async ({ stateDir }: { stateDir?: string }) => {
      const { stateFolder } = await import('../../stack/state-folder.js');
      const { stopStack } = await import('../../stack/control.js');
      const folder = stateFolder(stateDir);
      print((await stopStack(folder)) ? `Stopped. The state stays in ${folder}.` : `No stack runs in ${folder}.`);
    });
}
