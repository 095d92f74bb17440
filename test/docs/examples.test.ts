import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createClient } from '../../client/index.js';
import { useInstallation } from '../support/installation.js';

const folder = fileURLToPath(new URL('../../examples', import.meta.url));

// With no worker, nothing dials the addresses in the examples.
const metalflow = useInstallation({ worker: false, without: ['controllers'] });

test.each(readdirSync(folder))('examples/%s is applied, and a second time changes nothing', async (file) => {
  const { kubeconfig, temporalAddress } = metalflow.stack;
  const client = createClient({ kubeconfig, temporal: { address: temporalAddress, namespace: 'default' } });
  const manifests = { files: [join(folder, file)] };
  const first = await client.apply(manifests);
  const second = await client.apply(manifests);
  await client.close();
  expect(first.resources).not.toEqual([]);
  expect(second.objects.filter(({ result }) => result !== 'unchanged')).toEqual([]);
});
