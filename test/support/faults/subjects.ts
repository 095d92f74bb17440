import { StandInNodes } from '../../../lab/vino/stand-in-nodes.js';
import { whyNoLab } from '../../../lab/hosts/lab.js';
import { useLab } from '../lab.js';
import { prepareRuntime, RUNTIME } from '../vino/site.js';
import { provisioningStory } from './provisioning-story.js';
import { addStoryPackages, softwareStory } from './software-story.js';
import { vinoStory } from './vino-story.js';

function useVinos(m) {
  let nodes;
  beforeAll(async () => void (nodes = await prepareRuntime(m)));
  afterAll(() => nodes?.stop());
  return {
    story: vinoStory(m, () => nodes),
    /** The stand-in nodes do not outlive their API server. */
    async withoutNodes(work) {
      await nodes.stop();
      await work();
      nodes = new StandInNodes(m.api, RUNTIME);
    },
  };
}

/** A story of each kind. Software needs the lab; where there is none, the test run's closing line says so. */
export function useSubjects(m) {
  const vinos = useVinos(m);
  const subjects = [provisioningStory(m), vinos.story];
  if (!whyNoLab()) {
    const lab = useLab();
    beforeAll(() => addStoryPackages(lab()));
    subjects.push(softwareStory(m, lab));
  }
  return { subjects, withoutNodes: vinos.withoutNodes };
}
