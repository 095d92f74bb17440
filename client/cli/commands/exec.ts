import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import type { Command } from 'commander';
import type { Host } from '../../../adapters/ssh/host.js';
import { sh } from '../../../domain/ssh/shell.js';
import type { ConnectOptions, Session } from '../../resources/session.js';
import { examples, nodeFlag, withConnectionFlags, withSession } from '../command.js';
import { print, warn } from '../output.js';

export const group = 'Act on purpose:';

const LONGEST_COMMAND_MS = 24 * 3_600_000;

export function define(program: Command): void {
  withConnectionFlags(program.command('exec'))
    .summary("run a command as root on a cluster's nodes")
    .description(
      "Runs a command over SSH from this machine, with the cluster's key, bastion and pinned host keys. The command " +
        'gets no terminal and no input. With one node it exits as the command does, and otherwise with 1 if any fails.',
    )
    .argument('<name>', 'a Provisioning or its cluster')
    .argument('<command...>', 'the program and its arguments, after --')
    .addOption(nodeFlag())
    .addHelpText(
      'after',
      examples('metalflow exec edge-01 -- uptime', "metalflow exec edge-01 --node w-1 -- sh -c 'dmesg | tail'"),
    )
    .action(async (name: string, words: string[], options: ConnectOptions & { node?: string[] }) => {
      process.exitCode = await withSession(options, (session) => exec(session, name, words, options.node));
    });
}

async function exec(session: Session, name: string, words: string[], names?: string[]): Promise<number> {
  const [{ SshHosts }, { chooseNodes, onNodes, refuseForeignHost }, { findProvisioning }] = await Promise.all([
    import('../../../adapters/ssh/hosts.js'),
    import('../../cluster/on-nodes.js'),
    import('../../resources/status.js'),
  ]);
  const provisioning = await findProvisioning(session, name);
  const nodes = chooseNodes(provisioning, names);
  const ssh = new SshHosts(session.api);
  const results = await onNodes(ssh, provisioning, nodes, async (host, node) => {
    await refuseForeignHost(session.api, host, node, provisioning);
    return run(host, words, nodes.length > 1 ? `${node.name} | ` : '');
  }).finally(() => ssh.close());

  const statuses = results.map((result) => {
    if (result.failure !== undefined) warn(`error: ${result.failure}`);
    else if (result.value !== 0 && nodes.length > 1) warn(`error: on ${result.node} it exited with ${result.value}.`);
    return result.failure === undefined ? result.value : 1;
  });
  return nodes.length > 1 ? Number(statuses.some(Boolean)) : (statuses[0] ?? 1);
}

async function run(host: Host, words: string[], prefix: string): Promise<number> {
  const sink = new PassThrough();
  createInterface({ input: sink, crlfDelay: Infinity }).on('line', (line) => print(prefix + line));
  const { status, stderr } = await host
    .run(sh`exec ${words}`, { sink, timeoutMs: LONGEST_COMMAND_MS })
    .finally(() => sink.end());
  for (const line of stderr.split('\n').filter(Boolean)) warn(prefix + line);
  return status;
}
