import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { examples, GROUPS, type CommandFile } from './command.js';

async function loadCommands(): Promise<CommandFile[]> {
  const folder = new URL('commands/', import.meta.url);
  const files = readdirSync(folder).filter((file) => file.endsWith('.js'));
  const commands = await Promise.all(
    files.sort().map((file) => import(new URL(file, folder).href) as Promise<CommandFile>),
  );
  return commands.sort((a, b) => GROUPS.indexOf(a.group) - GROUPS.indexOf(b.group));
}

export async function createProgram(): Promise<Command> {
  const { version } = createRequire(import.meta.url)('../../../package.json') as { version: string };
  const program = new Command('metalflow')
    .description('Turns hosts into Kubernetes clusters and keeps them running.')
    .version(version)
    .exitOverride()
    .helpCommand(false)
    .showHelpAfterError('Add --help to see how it is used.')
    .addHelpText(
      'after',
      examples(
        'metalflow up                           start a management stack on this machine',
        'metalflow plan -f cluster.yaml         see which hosts it would use, and for what',
        'metalflow apply -f cluster.yaml --wait build the cluster, and watch',
        'metalflow status                       see what runs, waits or needs you',
      ),
    );
  for (const { group, define } of await loadCommands()) define(program.commandsGroup(group));
  return program;
}
