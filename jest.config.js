import { LONG_SUITES, quickFiles } from './scripts/run/test-needs.js';

// scripts/run.js names the suite, unless it is that of `npm test`.
const suite = process.env.METALFLOW_TEST_SUITE;
const isLong = LONG_SUITES.includes(suite);
// A test with servers often waits for a timer, so four keep two cores busy.
const FILES_AT_ONCE = { quick: '100%', cluster: 5, faults: 2, release: 1, vm: 1 };
const FILES = { quick: quickFiles, slow: () => ['test/**/*.slow.test.ts'] };
const files = FILES[suite]?.() ?? [isLong ? `test/${suite}/**/*.test.ts` : 'test/**/*.test.ts'];
const otherSuites = [`<rootDir>/test/(${LONG_SUITES.join('|')})/`, ...(suite ? [] : ['\\.slow\\.test\\.ts$'])];
const pacing = suite === 'cluster' ? ['<rootDir>/scripts/run/start-when-idle.js'] : [];

export default {
  testMatch: files.map((file) => `<rootDir>/${file}`),
  testPathIgnorePatterns: isLong ? [] : otherSuites,
  maxWorkers: FILES_AT_ONCE[suite] ?? 4,
  testEnvironment: '<rootDir>/scripts/run/environment.js',
  testSequencer: '<rootDir>/scripts/run/slow-first.js',
  testTimeout: 180_000,
  globalSetup: '<rootDir>/scripts/run/shared-servers.js',
  globalTeardown: '<rootDir>/scripts/run/stop-shared-servers.js',
  reporters: [...pacing, 'default', '<rootDir>/scripts/run/passed-files.js', '<rootDir>/scripts/run/closing-line.js'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023', parser: { syntax: 'typescript' } } }] },
  moduleNameMapper: {
    // The bundle that ships, which also loads many times faster.
    '/client-library\\.js$': '<rootDir>/dist/adapters/kubernetes/client-library.js',
    '^(\\.{1,2}/.*)\\.js$': '$1',
  },
  modulePathIgnorePatterns: ['<rootDir>/dist'],
  // The sandbox has a new temporary folder every time.
  cacheDirectory: '<rootDir>/.cache/jest',
  watchman: false,
};
