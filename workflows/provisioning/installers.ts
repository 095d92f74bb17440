import type { HeldCluster, Outcome } from '../../domain/provisioning/installer.js';
import type { PlannedStep } from '../../domain/provisioning/plan-types.js';
import type { Pass } from '../convergence/pass.js';
import { convergeWithKubeadm, removeWithKubeadm } from '../kubeadm/index.js';
import { convergeWithKud, removeWithKud } from '../kud/runbook.js';

/** `planned` are the steps that the installer's own rules have put into the plan. */
export interface Installer {
  /** Works on the nodes that are held now. */
  converge: (pass: Pass, held: HeldCluster, planned: PlannedStep[]) => Promise<Outcome>;
  /** Every host is released afterwards, whatever the outcome. To hold up the deletion, it throws. */
  remove: (pass: Pass, held: HeldCluster, planned: PlannedStep[]) => Promise<Outcome>;
}

export const INSTALLERS: Record<HeldCluster['installer'], Installer> = {
  kud: { converge: convergeWithKud, remove: removeWithKud },
  kubeadm: { converge: convergeWithKubeadm, remove: removeWithKubeadm },
};
