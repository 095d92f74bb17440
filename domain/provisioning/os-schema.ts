import { duration } from '../resource/fields.js';
import { z } from '../resource/zod.js';

const LEVEL_RULE = "must be text in quotes, such as '2026-12-15'";

export const osSpec = z.strictObject({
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
});

export type OsSpec = z.output<typeof osSpec>;
