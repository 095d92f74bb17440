import { readFileSync } from 'node:fs';
import { gt } from 'semver';
import { parse } from 'yaml';

const read = (file) => readFileSync(new URL(`../../${file}`, import.meta.url), 'utf8');
const { version } = JSON.parse(read('package.json'));

test("the lock file, the chart, the Helm guide and the changelog have the package's version", () => {
  expect(JSON.parse(read('package-lock.json'))).toMatchObject({ version, packages: { '': { version } } });
  expect(parse(read('deploy/helm/metalflow/Chart.yaml'))).toMatchObject({ version, appVersion: version });
  const tags = read('docs/guides/deploy-with-helm.md').match(/(?<=\/metalflow:)\d\S*/g);
  expect(new Set(tags)).toEqual(new Set([version]));
  expect(/^## (.*)/m.exec(read('CHANGELOG.md'))[1]).toBe(version);
});

test("the version is later than the last release's", () => {
  expect(gt(version, JSON.parse(read('test/surface/released.json')).version)).toBe(true);
});
