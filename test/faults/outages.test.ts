import fc from 'fast-check';
import { CAMPAIGN_MS, SEED, useCampaign } from '../support/faults/campaign.js';
import { useSubjects } from '../support/faults/subjects.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';

const SAMPLE = 3;
const m = useInstallation({ worker: false });

describe('each kind ends as in a clean run', () => {
  const { subjects, withoutNodes } = useSubjects(m);
  const campaign = useCampaign(m, subjects);
  afterEach(() => void (campaign.proxy.before = () => undefined));

  const restartApiServer = () => withoutNodes(() => m.stack.apiServer.kill().then(() => m.stack.apiServer.start()));

  /** Nothing is closed and nothing is refused: the worker has only its own deadlines to go by. */
  async function stallSilently() {
    const { proxy } = campaign;
    proxy.silenceWatches();
    proxy.before = () => 'hang';
    const noticed = () => campaign.worker.output().split('no answer in').length;
    const before = noticed();
    await eventually(() => expect(noticed()).toBeGreaterThan(before), { intervalMs: 1000 });
    proxy.before = () => undefined;
  }

  test.each([
    { title: 'a restart of Temporal', blow: () => m.stack.restartTemporal({ keepDatabase: true }) },
    { title: "the loss of Temporal's database", blow: () => m.stack.restartTemporal({ keepDatabase: false }) },
    { title: 'a restart of the API server', blow: restartApiServer },
    { title: 'a silent stall of the API server', blow: stallSilently },
  ])('with $title under a running worker', (trial) => campaign.try({ ...trial, sample: SAMPLE }), CAMPAIGN_MS);

  test(
    'while the API server keeps answering 409, 410 and 429',
    async () => {
      const { proxy } = campaign;
      const dice = fc.sample(fc.noBias(fc.nat(99)), { seed: SEED, numRuns: 9973 });
      const answers = { 409: 0, 410: 0, 429: 0 };
      let calls = 0;
      proxy.before = ({ method }) => {
        const roll = dice[calls++ % dice.length];
        const code = roll < 10 ? 429 : roll < 40 && ['PUT', 'PATCH'].includes(method) ? 409 : undefined;
        if (code) answers[code]++;
        return code;
      };
      // Every other spell, events go missing, and only a new list can make up for them.
      let spells = 0;
      const weather = setInterval(() => {
        if (++spells % 2) proxy.silenceWatches();
        else answers[410] += proxy.expireSilentWatches();
      }, 3_000);
      try {
        await campaign.try({ title: 'a lost answer among refusals', sample: SAMPLE });
      } finally {
        clearInterval(weather);
        proxy.expireSilentWatches();
      }
      for (const count of Object.values(answers)) expect(count).toBeGreaterThan(0);
    },
    CAMPAIGN_MS,
  );
});
