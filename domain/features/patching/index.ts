import { duration } from '../../resource/fields.js';
import { z } from '../../resource/zod.js';
import { feature, type Output } from '../feature.js';

const LEVEL_RULE = "must be text in quotes, such as '2026-12-15'";

const os = {
  patchLevel: z
    .string({ error: LEVEL_RULE })
    .min(1, LEVEL_RULE)
    .max(100)
    .optional()
    .describe('Any text. A new one installs all updates on every node.'),
  reboot: z
    .enum(['IfNeeded', 'Always', 'Never'])
    .default('IfNeeded')
    .describe('Whether a patch reboots a node. The default is IfNeeded.'),
  rebootTimeout: duration.prefault('30m').describe('How long a node may take to return. The default is 30m.'),
};

export type RebootPolicy = Omit<Output<typeof os>, 'patchLevel'>;

export function rebootPolicyOf({ reboot, rebootTimeout }: Partial<RebootPolicy>): RebootPolicy {
  return { reboot: os.reboot.parse(reboot), rebootTimeout: rebootTimeout ?? os.rebootTimeout.parse(undefined) };
}

/** Patches are a sequence with a drain and a reboot, so they render nothing. */
export const patching = feature({
  os,
  change: { patchLevel: 'held', reboot: 'free', rebootTimeout: 'free' },
  alsoRestarts: (setting, { patchLevel }: { patchLevel?: string }) =>
    setting === 'os.patchLevel' && patchLevel !== undefined ? ['nodes that have updates'] : [],
});
