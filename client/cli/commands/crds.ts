import type { Command } from 'commander';
import { examples } from '../command.js';

export const group = 'Run Metalflow:';

export function define(program: Command): void {
  program
    .command('crds')
    .summary('print the CustomResourceDefinitions')
    .description("Prints Metalflow's CRDs. Those that another product may own come only on request.")
    .option('--machine', "add a Machine CRD, for a cluster without OpenShift's")
    .option('--metal3', "add a BareMetalHost CRD, for a cluster without Metal3's")
    .addHelpText('after', examples('metalflow crds | kubectl apply --server-side -f -'))
    .action(async (flags: { machine?: boolean; metal3?: boolean }) => {
      const [{ crdsFor }, { stringify }] = await Promise.all([import('../../../domain/kinds.js'), import('yaml')]);
      const documents = crdsFor(flags).map((crd) => stringify(crd, { version: '1.1', aliasDuplicateObjects: false }));
      process.stdout.write(documents.join('---\n'));
    });
}
