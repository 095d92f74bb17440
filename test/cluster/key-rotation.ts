import { stateOf } from '../../domain/resource/status.js';
import { eventually } from '../support/eventually.js';
import { killWorker } from './bad-edits.js';
import { PATIENTLY } from './brisk-cluster.js';
import { expectOnlyKey, writeSecrets } from './secrets-at-rest.js';

/** Rotates the first key for Secrets of a cluster with one master, and kills the worker at each stage. */
export async function expectKeyRotation(cluster) {
  const { m, name, master } = cluster;
  await writeSecrets(cluster);
  await expectOnlyKey(cluster, [master], 'key-1');

  const killWhen = async (check, intervalMs) => {
    await eventually(check, { ...PATIENTLY, intervalMs });
    await killWorker(m);
  };
  const killAtKeys = (pattern) =>
    killWhen(
      async () => expect(await master.readFile('/etc/kubernetes/pki/encryption/config.yaml')).toMatch(pattern),
      500,
    );
  // A busy machine may miss a short step, so each pattern also fits what follows that step.
  const killAtStep = (pattern) =>
    killWhen(async () => expect(stateOf(await cluster.read()).message).toMatch(pattern), 50);

  const [asked] = await Promise.all([m.cli(['rotate-key', name.name]), killAtStep(/key-2|encryptSecrets/)]);
  expect(asked).toMatchObject({ code: 0 });
  await killAtKeys(/key-1[^]*key-2/);
  await killAtKeys(/key-2[^]*key-1/);
  await killAtStep(/Write every Secret again|Compact and defragment|is installed/);
  await killAtStep(/Compact and defragment|is installed/);
  await expectOnlyKey(cluster, [master], 'key-2');
}
