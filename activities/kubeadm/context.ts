import type { StatusWriter } from '../status/status-writer.js';
import type { BackupSchedules } from './backup-schedules.js';
import type { Clients } from './node-access.js';

/** What the worker gives the kubeadm installer's activities. */
export interface KubeadmContext extends Clients {
  status: StatusWriter;
  schedules: BackupSchedules;
  backupDir?: string;
}
