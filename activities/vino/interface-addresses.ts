import { execFile } from 'node:child_process';
import { networkInterfaces } from 'node:os';
import { promisify } from 'node:util';
import { z } from '../../domain/resource/zod.js';

const listing = z.array(
  z.object({ ifname: z.string(), addr_info: z.array(z.object({ local: z.string().optional() })) }),
);

/** Empty if there is no such interface. */
export async function addressesOf(name: string): Promise<(string | undefined)[]> {
  const running = new Map(Object.entries(networkInterfaces())).get(name);
  if (running) return running.map(({ address }) => address);

  // Node lists only interfaces with a carrier, and a bridge has none until a VM on it is switched on.
  const { stdout } = await promisify(execFile)('ip', ['-json', 'address'], {
    timeout: 10_000,
    maxBuffer: 64 * 1024 * 1024,
  }).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ENOENT'
      ? new Error(`${name} is missing or has no carrier. To read it without one, install iproute2.`)
      : error;
  });
  const found = listing.parse(JSON.parse(stdout)).find(({ ifname }) => ifname === name);
  return found?.addr_info.map(({ local }) => local) ?? [];
}
