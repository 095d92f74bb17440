import type { Command } from 'commander';
import type { Needs } from '../../cluster/needs.js';
import type { ConnectOptions } from '../../resources/session.js';
import { examples, filesFlag, outputFlag, withConnectionFlags, type OutputOptions } from '../command.js';
import { report, warn } from '../output.js';

export const group = 'Describe clusters:';

export function define(program: Command): void {
  const command = program
    .command('images')
    .summary('list the images, packages and charts to mirror')
    .description(
      'Lists all that the kubeadm clusters in the files fetch. It downloads their kubeadm and renders their charts, and connects to no host. ' +
        'ConfigMaps and Secrets that the files lack are read from the management cluster.',
    )
    .addOption(filesFlag().makeOptionMandatory());
  withConnectionFlags(command)
    .addOption(outputFlag())
    .addHelpText('after', examples('metalflow images -f cluster.yaml', 'metalflow images -f sites/ -o json'))
    .action(async (options: ConnectOptions & OutputOptions & { filename: string[] }) => {
      const [{ KINDS }, { loadManifests }, { needsOf }, { draftsFirst }, { Session }] = await Promise.all([
        import('../../../domain/kinds.js'),
        import('../../resources/manifest-files.js'),
        import('../../cluster/needs.js'),
        import('../../resources/drafts.js'),
        import('../../resources/session.js'),
      ]);
      const objects = (await loadManifests(options.filename, KINDS, options.namespace)).map(({ object }) => ({
        ...object,
        metadata: { namespace: options.namespace ?? 'default', ...object.metadata },
      }));
      // Files that hold all that they name need no management cluster.
      let session: InstanceType<typeof Session> | undefined;
      const api = draftsFirst(objects, () => (session ??= new Session(options)).api);
      const needs = await needsOf(api, objects, warn).finally(() => session?.close());
      report(options, needs, () => describe(needs));
    });
}

function describe(needs: Needs): string {
  const { images, packages, repositories, charts, downloads } = needs;
  const kinds = { image: images, package: packages, repository: repositories, chart: charts, download: downloads };
  return Object.entries(kinds)
    .flatMap(([kind, items]) => items.map((item) => `${kind} ${item}`))
    .join('\n');
}
