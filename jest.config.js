// scripts/run.js names one of the long suites, which `npm test` leaves out.
const longSuite = process.env.METALFLOW_TEST_SUITE;
// Many tests wait for a heartbeat or a lease to run out, so three keep two cores busy. Real clusters need those cores for
// themselves, and only one file of the fault tests has such a cluster.
const FILES_AT_ONCE = { cluster: 4, faults: 2, release: 1, vm: 1 };

export default {
  testMatch: [longSuite ? `<rootDir>/test/${longSuite}/**/*.test.ts` : '<rootDir>/test/**/*.test.ts'],
  testPathIgnorePatterns: longSuite ? [] : ['<rootDir>/test/(cluster|faults|release|vm)/'],
  maxWorkers: FILES_AT_ONCE[longSuite] ?? 3,
  testSequencer: '<rootDir>/scripts/run/slow-first.js',
  testTimeout: 180_000,
  globalSetup: '<rootDir>/scripts/run/shared-servers.js',
  globalTeardown: '<rootDir>/scripts/run/stop-shared-servers.js',
  reporters: ['default', '<rootDir>/scripts/run/passed-files.js', '<rootDir>/scripts/run/closing-line.js'],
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
