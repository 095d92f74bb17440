import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createClient } from '../../client/index.js';
import { useSharedServers } from '../support/shared-servers.js';

const folder = fileURLToPath(new URL('../../examples', import.meta.url));

// With no worker, nothing dials the addresses in the examples.
const namespace = 'examples';
const servers = useSharedServers(namespace);

test.each(readdirSync(folder))('examples/%s is applied, and a second time changes nothing', async (file) => {
  const { kubeconfig, temporalAddress } = servers;
  const client = createClient({ kubeconfig, namespace, temporal: { address: temporalAddress, namespace: 'default' } });
  const manifests = { files: [join(folder, file)] };
  const first = await client.apply(manifests);
  const second = await client.apply(manifests);
  await client.close();
  expect(first.resources).not.toEqual([]);
  expect(second.objects.filter(({ result }) => result !== 'unchanged')).toEqual([]);
});
