import type { ProvisioningStatus } from '../../provisioning/schema.js';
import { withCondition, type Condition } from '../../resource/status.js';
import { secondRunAfter } from '../../backups/cron.js';

const type = 'BackupOverdue';

export function overdueConditionOf({ conditions }: ProvisioningStatus): Condition | undefined {
  return conditions?.find((condition) => condition.type === type);
}

/** Says whether the newest good backup is older than two periods of its schedule. With none, the count starts now. */
export function withBackupAge(status: ProvisioningStatus, schedule: string | undefined, now: Date): ProvisioningStatus {
  const { conditions = [], kubeadm } = status;
  const earlier = overdueConditionOf(status);
  if (!schedule) return earlier ? { ...status, conditions: conditions.filter((item) => item !== earlier) } : status;

  const last = kubeadm?.lastBackup?.at;
  const since = Date.parse(last ?? earlier?.lastTransitionTime ?? '') || now.getTime();
  const isOverdue = (!last && earlier?.status === 'True') || secondRunAfter(schedule, since) < now.getTime();
  const finding = last ? `The newest good backup is from ${last}` : 'There is no good backup yet';
  const message = `${finding}, and its schedule has come round twice since. See status.kubeadm.backupError, and whether the cluster is suspended.`;
  const verdict = isOverdue
    ? ({ status: 'True', reason: 'BackupsMissed', message } as const)
    : ({ status: 'False', reason: 'OnSchedule', message: 'No backup is overdue.' } as const);
  return { ...status, conditions: withCondition(conditions, { type, ...verdict }, now) };
}
