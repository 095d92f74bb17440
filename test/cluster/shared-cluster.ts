import { basename } from 'node:path';
import { noteProgress } from '../support/progress.js';
import { eventually } from '../support/eventually.js';

const TIMEOUT_MS = 30 * 60_000;

async function recover(cluster, spec) {
  await cluster.m.worker.kill();
  await cluster.m.worker.start();
  await cluster.edit((_spec, provisioning) => (provisioning.spec = spec));
  await cluster.askToRetry();
  await eventually(() => cluster.reaches('Ready'), { timeoutMs: 180_000, intervalMs: 2000 });
}

/**
 * Tests that take turns on the cluster that `clusterOf` gives. Later tests build on a `chapter`, so after its failure
 * they fail at once. Nothing builds on an `aside`: after its failure the spec is put back, and the tests go on if the
 * cluster then becomes Ready.
 */
export function shareCluster(clusterOf) {
  const log = basename(expect.getState().testPath);
  let failed;
  const add = (title, body) =>
    test(
      title,
      async () => {
        if (failed) throw new Error(`Not run, since "${failed}" failed.`);
        failed = title;
        noteProgress(log, `begins: ${title}`);
        await body().catch((error) => {
          noteProgress(log, `fails: ${title}: ${error.stack}`);
          throw error;
        });
        failed = undefined;
      },
      TIMEOUT_MS,
    );

  const aside = (title, body) =>
    add(title, async () => {
      const { spec } = await clusterOf().read();
      try {
        await body();
      } catch (error) {
        await recover(clusterOf(), spec).then(
          () => (failed = undefined),
          (obstacle) => console.error(`The cluster has not recovered: ${obstacle.message}`),
        );
        throw error;
      }
    });
  return { chapter: add, aside };
}
