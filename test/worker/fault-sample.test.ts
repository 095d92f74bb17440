import { useCampaign } from '../support/faults/campaign.js';
import { provisioningStory } from '../support/faults/provisioning-story.js';
import { useVinos } from '../support/faults/subjects.js';
import { useInstallation } from '../support/installation.js';

const m = useInstallation({ worker: false });

// test/faults tries every write, and more kinds of fault.
describe('a Provisioning and a Vino end as in a clean run', () => {
  const campaign = useCampaign(m, [provisioningStory(m), useVinos(m).story]);

  test("with kill -9 and the loss of Temporal's database after some of their writes", async () => {
    const blow = campaign.kill(() => m.stack.restartTemporal({ keepDatabase: false }));
    await campaign.try({ title: 'kill -9', blow, sample: 3, phases: ['create', 'delete'] });
  }, 600_000);
});
