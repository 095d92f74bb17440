import type { Command } from 'commander';
import { ROTATE_KEY_ANNOTATION } from '../../../domain/kubeadm/names.js';
import type { ConnectOptions } from '../../resources/session.js';
import { examples, withConnectionFlags, withSession, withWaitFlags, type WaitFlags } from '../command.js';
import { print } from '../output.js';

export const group = 'Act on purpose:';

export function define(program: Command): void {
  const command = program
    .command('rotate-key')
    .summary("encrypt a cluster's Secrets with a new key")
    .description(
      'Makes a new key, restarts each API server twice, one master at a time, and writes every Secret again. The cluster needs encryptSecrets.',
    )
    .argument('<name>', 'a Provisioning or its cluster');
  withConnectionFlags(withWaitFlags(command, 'every Secret has the new key'))
    .addHelpText(
      'after',
      examples(
        'metalflow rotate-key edge-01 --wait',
        `kubectl annotate --overwrite bpa edge-01 ${ROTATE_KEY_ANNOTATION}="$(date)"`,
      ),
    )
    .action(async (name: string, options: ConnectOptions & WaitFlags) => {
      const [{ rotateKey }, { waitIfAsked }] = await Promise.all([
        import('../../resources/requests.js'),
        import('../progress.js'),
      ]);
      await withSession(options, async (session) => {
        const resources = await rotateKey(session, name);
        print(`${name} gets a new key to its Secrets.`);
        await waitIfAsked(session, resources, options);
      });
    });
}
