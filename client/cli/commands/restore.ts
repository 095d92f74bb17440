import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { KubeApi } from '../../../activities/kubernetes/api.js';
import type { ObjectName } from '../../../domain/resource/object.js';
import type { ConnectOptions } from '../../session.js';
import { examples, withConnectionFlags, withSession } from '../command.js';
import { confirm, print } from '../output.js';

export const group = 'Act on purpose:';

export function define(program: Command): void {
  withConnectionFlags(program.command('restore'))
    .summary('bring a cluster back from a backup')
    .description(
      'Copies a backup to a master, which may be a blank host, over SSH from this machine. The workflow then starts ' +
        'the cluster from it and joins the other masters anew. Every change since the backup is lost.',
    )
    .argument('<name>', 'the Provisioning')
    .argument('<file>', 'an archive from `metalflow backup` or from the schedule')
    .option('-y, --yes', 'do not ask')
    .option('--wait', 'wait until the cluster is Ready again')
    .addHelpText('after', examples('metalflow restore edge-01 edge-01.tar.gz --wait'))
    .action((name: string, file: string, options: ConnectOptions & { yes?: boolean; wait?: boolean }) =>
      withSession(options, async ({ api, namespace }) => {
        const { inspectBackup, requestRestore } = await import('../../kubeadm.js');
        const target = { namespace, name };
        const { takenAt } = await inspectBackup(api, target, file);
        await confirm(`Set ${namespace}/${name} back to ${takenAt}, and lose every change since?`, options.yes);
        const { request, master } = await requestRestore(api, target, file);
        print(`The backup is on ${master}, and the restore has been asked for.`);
        if (options.wait) await follow(api, target, request);
      }),
    );
}

async function follow(api: KubeApi, name: ObjectName, request: string): Promise<void> {
  const { PROVISIONINGS } = await import('../../../domain/provisioning/schema.js');
  const { stateOf } = await import('../../../domain/resource/status.js');
  let [before, shown]: (string | undefined)[] = [];
  for (; ; await sleep(1000)) {
    const provisioning = await api.get(PROVISIONINGS, name);
    if (!provisioning) throw new Error(`The Provisioning ${name.name} has been deleted.`);
    const state = stateOf(provisioning);
    const line = state && `${state.reason}: ${state.message}`;
    const { requests, kubeadm } = provisioning.status ?? {};
    // The stall that called for the restore stays in the status until the workflow has taken a step.
    before ??= line;
    if (!state || requests?.restore !== request) continue;
    if (state.phase === 'Ready' && kubeadm?.lastRestore?.request === request) return print(`${name.name} is restored.`);
    if (state.phase === 'Stalled' && (shown ?? line !== before)) throw new Error(line);
    if (line !== (shown ?? before)) print((shown = line) ?? '');
  }
}
