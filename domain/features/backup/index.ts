import { cronFault } from '../../backups/cron.js';
import { offSite } from '../../backups/schema.js';
import { z } from '../../resource/zod.js';
import { feature, inKubeadm, type Output } from '../feature.js';

const backup = z.strictObject({
  schedule: z.string().max(100).describe('A cron expression, in UTC.'),
  keep: z.int().min(1).max(1000).default(7).describe('How many backups stay in each place. The default is 7.'),
  ...offSite.shape,
});

const kubeadm = { backup: backup.optional().describe('Takes etcd snapshots on a schedule.') };

type Own = Output<typeof kubeadm>;

export const backups = feature({
  kubeadm,
  change: { backup: 'free' },

  *check({ backup }: Own) {
    const fault = backup && cronFault(backup.schedule);
    if (fault) yield inKubeadm(fault, 'backup', 'schedule');
  },

  inputs: ({ backup }: Own) =>
    backup?.s3 ? [{ kind: 'Secret', name: backup.s3.secretName, field: 'spec.kubeadm.backup.s3' }] : [],
});
