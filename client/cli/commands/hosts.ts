import type { Command } from 'commander';
import type { HostReport } from '../../hosts/hosts.js';
import type { ConnectOptions } from '../../resources/session.js';
import { examples, outputFlag, withKubeconfigFlags, withSession, type OutputOptions } from '../command.js';
import { report, table, warn } from '../output.js';

export const group = 'See what is going on:';

export function define(program: Command): void {
  withKubeconfigFlags(program.command('hosts'))
    .summary('list every known host, with its address and owner')
    .description(
      'Lists the hosts of all namespaces: BareMetalHosts, Virtlet VMs, DHCP leases, and machines that a cluster has used.',
    )
    .addOption(outputFlag())
    .addHelpText('after', examples('metalflow hosts', 'metalflow hosts -o json'))
    .action(async (options: ConnectOptions & OutputOptions) => {
      const { listHosts } = await import('../../hosts/hosts.js');
      const { hosts, warnings } = await withSession(options, listHosts);
      for (const warning of warnings) warn(`warning: ${warning}`);
      report(options, hosts, () => describe(hosts));
    });
}

function describe(hosts: HostReport[]): string {
  if (hosts.length === 0) return 'No host is known. A node with an `address` needs no inventory.';
  const rows = hosts.map(({ host, record, macs, address, addressSource, state, owner, retained }) => {
    const use = owner ? 'in use' : retained ? 'retained' : 'free';
    const name = host ?? address ?? macs[0] ?? record;
    return [name, macs[0], address, addressSource, state ?? use, owner ?? (retained ? '(retained)' : undefined)];
  });
  return table([['HOST', 'MAC', 'ADDRESS', 'FROM', 'STATE', 'OWNER'], ...rows]);
}
