import { readersOfFormat2 } from '../../domain/kubeadm/state/format-2.js';
import { withEnvironment } from '../../domain/ssh/shell.js';
import type { Commands } from './commands.js';
import type { KeepOrder, KeptChanges } from './kubeadm-host.js';

const linesOf = (readers: KeepOrder['readers']): string =>
  readers.map(({ process, path = '' }) => `${process} ${path}`).join('\n');

export function keptChangesOn(commands: Commands): KeptChanges {
  const step = (what: string): { what: string; reason: string } => ({ what, reason: 'ReconfigureFailed' });
  const run = async (what: string, script: string): Promise<void> =>
    void (await commands.host.check(script, step(what)));
  return {
    keep({ component, digest, request, order, seconds, paths, readers }) {
      // The timer's scripts lie on the host, since it runs them when we cannot.
      const forTheTimer = [commands.script('health'), commands.script('put-back', component, 'timer', '', '')].map(
        (script) => withEnvironment(script),
      );
      return run(
        'Keeping the files',
        commands.script('keep', component, digest, request, order, seconds, linesOf(readers), ...forTheTimer, ...paths),
      );
    },
    confirm: (component) => run('Confirming the change', commands.script('confirm', component)),
    putBack: (component, cause) =>
      commands.runToTheEnd(
        step(`Putting back the files of ${component}`),
        commands.script(
          'put-back',
          component,
          cause === undefined ? 'withdrawn' : 'failed',
          cause ?? '',
          linesOf(readersOfFormat2(component)),
        ),
      ),
    forget: (component) => run('Dropping the kept files', commands.script('forget', component)),
    settle: (configured) => run('Dropping the kept files', commands.script('settle', configured)),
  };
}
