import { Lab } from '../../dist/lab/hosts/lab.js';
import { prepareLab } from '../../dist/lab/hosts/prepare.js';
import { stackPrograms } from '../../dist/lab/stack/programs.js';
import { fetchAnsible, startAnsible } from './ansible.js';
import { startMetalflow } from './metalflow.js';

/** Fetches what `measureSoftware` needs. Call it outside the sandbox. */
export async function prepareSoftware() {
  await prepareLab();
  await stackPrograms();
  await fetchAnsible();
}

const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

async function seconds(work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

/**
 * One package on each host, by Metalflow and by Ansible's apt module in turns. Both update the package lists for an
 * install, and neither does when nothing changes. Gives rows of medians in seconds. Call it inside the sandbox.
 */
export async function measureSoftware({ hostCount = 20, rounds = 3 } = {}) {
  const lab = await Lab.start();
  const hosts = await lab.startHosts(hostCount);
  const onAll = (command) => Promise.all(hosts.map((host) => host.run(command)));
  const ansible = await startAnsible(lab, hosts);
  const metalflow = await startMetalflow(lab, hosts);
  const tools = {
    ours: () => metalflow.prepare(['hello']),
    baseline: (installs) => () => ansible(`name=hello update_cache=${installs}`),
  };
  const [install, unchanged] = [1, 2].map(() => ({ ours: [], baseline: [] }));
  try {
    for (let round = 0; round < rounds; round++) {
      for (const [tool, prepare] of Object.entries(tools)) {
        await onAll('dpkg --purge hello');
        install[tool].push(await seconds(await prepare(true)));
        await onAll('hello');
        unchanged[tool].push(await seconds(await prepare(false)));
      }
    }
  } finally {
    await metalflow.stop();
    await lab.stop();
  }
  const row = (work, samples) => ({ work, ours: median(samples.ours), baseline: median(samples.baseline), samples });
  return [row(`One package on ${hostCount} hosts`, install), row('The same, with nothing to change', unchanged)];
}
