// A hash or a file that differs from the release's would restart or hold every cluster that the release has built.
import { readFileSync } from 'node:fs';
import { digestsOfStored } from './product.js';
import { CASES, valuesOf, withDifference } from './values.js';

const load = (name) => JSON.parse(readFileSync(new URL(`${name}.json`, import.meta.url), 'utf8'));
const [hashes, files, texts] = ['hashes', 'files', 'texts'].map(load);

const withTexts = (lines, texts) =>
  Object.fromEntries(Object.entries(lines).map(([path, line]) => [path, line.replace(/^\w+/, (name) => texts[name])]));

// Only the release read these two. Neither tells a later one anything of what a node or a cluster runs on.
const withoutStepContext = ({ contents, ...stored }) => stored;
const withoutRestartNote = (lines) =>
  Object.fromEntries(
    Object.entries(lines).filter(([path]) => !path.endsWith(' /var/lib/metalflow/kubeadm/containerd')),
  );

test('every case has been recorded', () => {
  expect(Object.keys(hashes)).toEqual(Object.keys(CASES));
});

describe.each(Object.keys(hashes))('%s', (name) => {
  const released = withDifference(hashes.bare, hashes[name]);

  test("has the release's hashes and files", async () => {
    const today = await valuesOf(name);
    expect(today.hashes).toEqual(withoutStepContext(released));
    expect(withTexts(today.files, today.texts)).toEqual(
      withTexts(withoutRestartNote(withDifference(files.bare, files[name])), texts),
    );
  });

  test.each(['bare', 'everything'])('keeps its hashes, from accepted.json alone, under the spec %s', async (other) => {
    expect(await digestsOfStored(released.accepted, CASES[name], CASES[other])).toEqual(released.digests);
  });
});
