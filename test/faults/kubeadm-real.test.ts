import fc from 'fast-check';
import { SEED } from '../support/faults/campaign.js';
import { useInstallation } from '../support/installation.js';
import {
  deal,
  DEPENDS_ON_TIMING,
  KubeadmCampaign,
  shortfallsOf,
  summarize,
} from '../support/kubeadm-faults/campaign.js';
import { Life } from '../support/kubeadm-faults/life.js';
import { RealGround } from '../support/kubeadm-faults/real-ground.js';
import { wholeLife } from '../support/kubeadm-faults/stories.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { story } from '../support/story.js';

const SAMPLE = 36;
const FEWEST_STRUCK = 30;

describeWithKubernetesLab('kubeadm on real nodes', () => {
  const site = useKubernetesLab();
  const m = useInstallation({ worker: false });
  const campaign = new KubeadmCampaign(m);
  const chapter = story(75 * 60_000);
  let clean;
  beforeAll(() => campaign.start());
  afterAll(() => campaign.stop());

  async function live(faults = undefined) {
    const ground = new RealGround(m, site());
    const life = new Life(m, ground, wholeLife(ground), faults, clean);
    await campaign.tell([life]).finally(() => ground.stop());
    return life;
  }

  chapter('runs with no fault', async () => {
    clean = await live();
    expect(clean.complaints).toEqual([]);
  });

  chapter('ends in the same way with a fault after each of a seeded sample of writes', async () => {
    const certain = clean.points.filter((point) => !DEPENDS_ON_TIMING.test(point)).sort();
    const [points] = fc.sample(fc.noBias(fc.subarray(certain, { minLength: SAMPLE, maxLength: SAMPLE })), {
      seed: SEED,
      numRuns: 1,
    });
    const life = await live(deal(points, 1)[0]);
    console.log(summarize([life]));
    expect(shortfallsOf([life], clean)).toEqual([]);
    expect(life.struck.length).toBeGreaterThanOrEqual(FEWEST_STRUCK);
  });
});
