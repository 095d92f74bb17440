import { InvalidArgumentError, type Command } from 'commander';
import type { ConnectOptions, Session } from '../../resources/session.js';
import { examples, milliseconds, withConnectionFlags, withSession } from '../command.js';

export const group = 'See what is going on:';

type Options = ConnectOptions & { user?: string; group?: string[]; ttl?: number };

const DEFAULT_TTL_MS = 8 * 3_600_000;

/** kubeadm would split a name at a comma. */
function subjectName(text: string): string {
  if (/^[^\p{Cc},"]{1,64}$/u.test(text)) return text;
  throw new InvalidArgumentError('It must have 1 to 64 characters, and no comma or double quote.');
}

export function define(program: Command): void {
  const command = withConnectionFlags(program.command('kubeconfig'))
    .summary("print a cluster's kubeconfig")
    .description(
      'Prints the admin kubeconfig of a cluster that was installed with spec.kubeadm. With --user, a master signs a ' +
        'certificate for that person instead. It has only the rights that RBAC gives it, and cannot be revoked.',
    )
    .argument('<name>', 'the Provisioning, or a cluster whose Provisioning has been deleted')
    .option('--user <name>', 'who the kubeconfig is for', subjectName)
    .option('--group <name>', "one of the user's groups; may be repeated", (name: string, names: string[] = []) => [
      ...names,
      subjectName(name),
    ])
    .option('--ttl <duration>', "how long the user's certificate lasts (default: 8h)", milliseconds)
    .addHelpText(
      'after',
      examples(
        '(umask 077; metalflow kubeconfig edge-01 > edge-01.kubeconfig)',
        'metalflow kubeconfig edge-01 --user kim --group viewers --ttl 8h',
      ),
    )
    .action(async (name: string, options: Options) => {
      if (!options.user && (options.group ?? options.ttl)) command.error('error: --group and --ttl need --user');
      process.stdout.write(await withSession(options, (session) => kubeconfigOf(session, name, options)));
    });
}

async function kubeconfigOf(session: Session, name: string, options: Options): Promise<string> {
  const { api, namespace } = session;
  const { user, group: groups = [], ttl = DEFAULT_TTL_MS } = options;
  if (!user) return (await import('../../cluster/cluster-kubeconfig.js')).readKubeconfig(api, { namespace, name });
  const [{ findProvisioning }, { issueKubeconfig }] = await Promise.all([
    import('../../resources/status.js'),
    import('../../cluster/user-kubeconfig.js'),
  ]);
  return issueKubeconfig(api, await findProvisioning(session, name), { user, groups, seconds: Math.ceil(ttl / 1000) });
}
