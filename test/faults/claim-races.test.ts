import { raceForHosts } from '../support/claim-race.js';
import { useInstallation } from '../support/installation.js';

const metalflow = useInstallation();
beforeAll(() => metalflow.startWorker());

const seeds = Array.from({ length: 50 }, (_, index) => 100 + index);
test.each(seeds)(
  'twenty Provisionings race through two workers, seed %i',
  (seed) => raceForHosts(metalflow, seed),
  600_000,
);
