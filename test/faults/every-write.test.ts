import { CAMPAIGN_MS, useCampaign } from '../support/faults/campaign.js';
import { useSubjects } from '../support/faults/subjects.js';
import { useInstallation } from '../support/installation.js';

const m = useInstallation({ worker: false });

describe('each kind ends as in a clean run', () => {
  const campaign = useCampaign(m, useSubjects(m).subjects);
  const loseDatabase = () => m.stack.restartTemporal({ keepDatabase: false });

  async function makeAgain({ type, ref, create }) {
    await m.api.delete(type, ref);
    if (await m.api.get(type, ref)) await m.api.patch(type, ref, { metadata: { finalizers: null } });
    await m.isGone(type, ref);
    await create();
  }

  test.each([
    { title: 'a lost answer' },
    { title: 'kill -9', blow: campaign.kill() },
    { title: "kill -9 and the loss of Temporal's database", blow: campaign.kill(loseDatabase) },
    {
      title: 'kill -9 and a new resource of the same name',
      blow: campaign.kill((held) => Promise.all(held.map(makeAgain))),
      phases: ['create'],
      // The new resource makes objects and claims of its own, and cannot know what the old one did to its hosts.
      mayChange: ['created', 'generation', 'retained'],
    },
  ])('with $title after every write', (trial) => campaign.try(trial), CAMPAIGN_MS);
});
