import type { Command } from 'commander';
import type { ConnectOptions } from '../../session.js';
import { examples, withConnectionFlags, withSession } from '../command.js';

export const group = 'See what is going on:';

export function define(program: Command): void {
  withConnectionFlags(program.command('kubeconfig'))
    .summary("print a cluster's admin kubeconfig")
    .description('Prints the admin kubeconfig of a cluster that was installed with spec.kubeadm.')
    .argument('<name>', 'the Provisioning, or a cluster whose Provisioning has been deleted')
    .addHelpText('after', examples('(umask 077; metalflow kubeconfig edge-01 > edge-01.kubeconfig)'))
    .action((name: string, options: ConnectOptions) =>
      withSession(options, async ({ api, namespace }) => {
        const { readKubeconfig } = await import('../../cluster-kubeconfig.js');
        process.stdout.write(await readKubeconfig(api, { namespace, name }));
      }),
    );
}
