import { KubernetesLab, whyNoKubernetesLab } from '../../lab/hosts/kubernetes-lab.js';
import { describeUnless, useLab } from './lab.js';

export type { KubernetesLab };

export function describeWithKubernetesLab(title: string, body: () => void): void {
  describeUnless(whyNoKubernetesLab(), title, body);
}

/** One lab for all tests of the enclosing `describe`. Call the result inside a test or a later hook. */
export function useKubernetesLab(): () => KubernetesLab {
  const lab = useLab();
  let site: KubernetesLab;
  beforeAll(async () => {
    site = await KubernetesLab.start(lab());
  });
  return () => site;
}
