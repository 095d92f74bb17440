import { isDeepStrictEqual } from 'node:util';
import { overdueConditionOf, withBackupAge } from '../../../domain/kubeadm/backup/age.js';
import { PROVISIONINGS, type Provisioning } from '../../../domain/provisioning/schema.js';
import { refOf } from '../../../domain/resource/object.js';
import type { StatusWriter } from '../../status/status-writer.js';

/** Makes no request unless the condition has to change. */
export async function noteBackupAge(
  status: StatusWriter,
  cached: Provisioning,
  schedule: string | undefined,
): Promise<void> {
  const before = cached.status ?? {};
  const after = withBackupAge(before, schedule, new Date());
  if (isDeepStrictEqual(overdueConditionOf(after), overdueConditionOf(before))) return;
  await status.update(PROVISIONINGS, refOf(PROVISIONINGS, cached), (stored) =>
    withBackupAge(stored, schedule, new Date()),
  );
}
