import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { useInstallation } from '../support/installation.js';
import { newHost, newSite } from '../support/provisioning.js';

const metalflow = useInstallation();

test("a cluster of 1,000 nodes stays well inside Temporal's limits", async () => {
  const site = await newSite(metalflow);
  const nodes = Array.from({ length: 1000 }, (_, index) => {
    const { mac, address } = newHost();
    return [`a-node-with-a-name-of-a-usual-length-${index}`, { 'mac-address': mac, address }];
  });
  await site.apply({ masters: Object.fromEntries(nodes.slice(0, 3)), workers: Object.fromEntries(nodes.slice(3)) });
  const patiently = { timeoutMs: 500_000, intervalMs: 1000 };
  await metalflow.reaches(PROVISIONINGS, site.ref, 'Installing', patiently);
  await site.endJob();
  expect((await metalflow.reaches(PROVISIONINGS, site.ref, 'Ready', patiently)).status.nodeCount).toBe(1000);
  expect(Object.keys((await site.configMap('configmap')).data)).toHaveLength(1000);

  const handle = metalflow.handle(PROVISIONINGS, site.ref);
  const { historyLength, historySize } = await handle.describe();
  const payloads = (await handle.fetchHistory()).events.flatMap(
    ({ activityTaskScheduledEventAttributes: step, markerRecordedEventAttributes: marker }) =>
      [step?.input, ...Object.values(marker?.details ?? {})].flatMap((each) => each?.payloads ?? []),
  );
  expect(payloads).not.toEqual([]);
  expect(Math.max(...payloads.map(({ data }) => data?.length ?? 0))).toBeLessThan(2 ** 20);
  expect([historyLength < 1000, historySize < 10 * 2 ** 20]).toEqual([true, true]);
}, 600_000);
