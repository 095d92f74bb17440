import { createInterface } from 'node:readline';
import type { Command } from 'commander';
import type { ConnectOptions, Session } from '../../resources/session.js';
import { examples, nodeFlag, withConnectionFlags, withSession } from '../command.js';
import { print, warn } from '../output.js';

export const group = 'See what is going on:';

interface Options {
  follow?: boolean;
  node?: string[];
}

export function define(program: Command): void {
  withConnectionFlags(program.command('logs'))
    .summary("print the installer's output")
    .description(
      "Prints the log of a cluster's KUD Job. With kubeadm, it reads the last lines of apt, kubeadm, the kubelet and the control plane over SSH from here.",
    )
    .argument('<name>', 'a Provisioning or its cluster')
    .option('-f, --follow', 'go on printing new lines')
    .addOption(nodeFlag())
    .addHelpText('after', examples('metalflow logs edge-01 --node cp-1 --follow'))
    .action((name: string, options: ConnectOptions & Options) =>
      withSession(options, (session) => logs(session, name, options)),
    );
}

async function logs(session: Session, name: string, { follow = false, node: nodes }: Options): Promise<void> {
  const [{ eventLines, openJobLog }, { findProvisioning }] = await Promise.all([
    import('../../cluster/installer-output.js'),
    import('../../resources/status.js'),
  ]);
  const provisioning = await findProvisioning(session, name);
  if (provisioning.status?.installer === 'kubeadm') {
    const { writeKubeadmLogs } = await import('../../cluster/kubeadm-logs.js');
    return writeKubeadmLogs(session, provisioning, { nodes, follow, write: print });
  }
  if (nodes) throw new Error('KUD has one log for all nodes. Leave out --node.');
  const log = await openJobLog(session, provisioning, follow);
  if (log) {
    for await (const line of createInterface({ input: log, crlfDelay: Infinity })) print(line);
    return;
  }
  const { kud } = provisioning.status ?? {};
  warn('No installer pod has a log to read. This is what was recorded:');
  for (const line of kud?.message ? [kud.message] : await eventLines(session, provisioning)) print(line);
}
