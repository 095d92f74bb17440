import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { kudStepOf } from '../../domain/kud/steps.js';
import type { HeldCluster } from '../../domain/provisioning/installer.js';
import type { PlannedStep } from '../../domain/provisioning/plan-types.js';
import type { Provisioning } from '../../domain/provisioning/schema.js';
import { previewKubeadm, type Preview } from './kubeadm-preview.js';

export type { Preview };

type Previewer = (
  api: KubeApi,
  provisioning: Provisioning,
  held: HeldCluster,
  offline: boolean,
  planned: PlannedStep[],
) => Promise<Preview>;

/** What each installer would do. None of them writes anything. */
export const INSTALLER_PREVIEWS: Record<HeldCluster['installer'], Previewer> = {
  kud: (_api, _provisioning, _held, _offline, planned) =>
    Promise.resolve({
      lines: planned.map(({ summary }) => summary),
      warnings: [kudStepOf(planned, 'startInstaller')?.warning ?? []].flat(),
    }),
  kubeadm: previewKubeadm,
};
