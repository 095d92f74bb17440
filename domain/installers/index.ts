import type { KudFacts } from '../kud/facts.js';
import type { Installers } from '../provisioning/installer-rules.js';
import type { Provisioning } from '../provisioning/schema.js';
import { kubeadmRules } from './kubeadm.js';
import { kudRules } from './kud.js';

/** What the Provisioning's planner and all installers read. */
export type PlanningFacts = KudFacts;

export const INSTALLERS: Installers<PlanningFacts> = { kud: kudRules, kubeadm: kubeadmRules };

export function checksHostsOnRetry({ status }: Provisioning): boolean {
  return status?.installer !== undefined && INSTALLERS[status.installer].checksHostsOnRetry === true;
}
