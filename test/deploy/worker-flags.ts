import { Command } from 'commander';
import { healthFlags, workerFlags } from '../../worker/options.js';

/** The options that a container's arguments give the worker. Throws on a flag that it does not know. */
export function parseWorkerArgs(args: string[]) {
  const program = new Command().exitOverride();
  const worker = program.command('worker');
  for (const flag of [...healthFlags(), ...workerFlags()]) worker.addOption(flag);
  program.parse(args, { from: 'user' });
  return worker.opts();
}
