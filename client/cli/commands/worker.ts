import type { Command } from 'commander';
import { messageOf } from '../../../domain/resource/problem.js';
import { healthFlags, workerFlags, type WorkerOptions } from '../../../worker/options.js';
import { examples, withKubeconfigFlags } from '../command.js';
import { warn } from '../output.js';

export const group = 'Run Metalflow:';

export function define(program: Command): void {
  const command = withKubeconfigFlags(program.command('worker'))
    .summary('run a Metalflow worker and the controller')
    .description(
      'Runs workflows and their steps, and watches the management cluster. Any number may run. ' +
        'It finds Temporal through the standard TEMPORAL_* variables.',
    )
    .addHelpText('after', examples('TEMPORAL_ADDRESS=temporal.example.com:7233 metalflow worker --health-port 8081'))
    .action(work);
  for (const flag of [...healthFlags(), ...workerFlags()]) command.addOption(flag);
}

async function work(options: WorkerOptions): Promise<void> {
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort());
  const { runWorker } = await import('../../../worker/run-worker.js');
  try {
    await runWorker(options, stop.signal);
  } catch (error) {
    if (!stop.signal.aborted) {
      warn(`error: ${messageOf(error)}`);
      process.exitCode = 1;
    }
  }
  // Open sockets and Temporal's native threads would keep the process alive.
  process.exit();
}
