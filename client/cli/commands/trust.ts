import type { Command } from 'commander';
import type { ConnectOptions } from '../../resources/session.js';
import type { TrustOptions } from '../../hosts/trust.js';
import { examples, outputFlag, withConnectionFlags, withSession, type OutputOptions } from '../command.js';
import { report } from '../output.js';

export const group = 'Act on purpose:';

export function define(program: Command): void {
  withConnectionFlags(program.command('trust'))
    .summary("accept a host's new SSH key")
    .description(
      'Accepts the host key that a node showed in place of its pinned one, and no other. ' +
        'Compare it first with "ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub" on the console of the host.',
    )
    .argument('<name>', 'a cluster, a Provisioning or a Software')
    .argument('<node>', 'the name or address of a node, or "bastion"')
    .option('--fingerprint <SHA256:...>', 'refuse if the node last showed another key than this')
    .addOption(outputFlag())
    .addHelpText(
      'after',
      examples(
        'metalflow trust edge-01 worker-2',
        'metalflow trust edge-01 bastion',
        'kubectl annotate --overwrite hostrecord RECORD bpa.akraino.org/trust=SHA256:...   # the same, with kubectl',
      ),
    )
    .action(async (name: string, node: string, flags: ConnectOptions & TrustOptions & OutputOptions) => {
      const { trustHostKey } = await import('../../hosts/trust.js');
      const trusted = await withSession(flags, (session) => trustHostKey(session, name, node, flags));
      const replaced = trusted.previous ? `, in place of ${trusted.previous}` : '';
      report(
        flags,
        trusted,
        () => `Trusted ${trusted.fingerprint} for ${node}${replaced}. It is pinned at the next login.`,
      );
    });
}
