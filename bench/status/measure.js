import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { buildRelease } from '../../scripts/release/build.js';
import { root } from '../../scripts/run/set-up.js';
import { Installation } from '../installation.js';
import { addHosts } from '../kud/fleet.js';
import { median, range, seconds, sized, within } from '../timing.js';

const CLUSTERS = sized(20, 1);
const ROUNDS = sized(11, 1);

export const prepare = () => buildRelease();

export async function measure() {
  const folders = [root, await buildRelease()];
  return Installation.use(async (m) => {
    for (const cluster of await addHosts(m, range(CLUSTERS))) await cluster.createAndAwaitJob();
    await m.stopWorker();
    const env = { HOME: m.stack.folder, KUBECONFIG: m.stack.kubeconfig, TEMPORAL_ADDRESS: m.stack.temporalAddress };
    const status = (folder) =>
      promisify(execFile)(process.execPath, [join(folder, 'dist/client/cli/main.js'), 'status'], { env });
    const times = [[], []];
    for (const round of range(ROUNDS))
      for (const [index, folder] of folders.entries()) times[index][round] = await seconds(() => status(folder));
    const [ours, released] = times.map(median);
    return [{ work: `metalflow status, of ${CLUSTERS} clusters`, ...within(ours, released, 0.5, 'the release') }];
  });
}
