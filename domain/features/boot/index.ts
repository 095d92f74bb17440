import {
  ARGUMENT_SET,
  BOOT,
  BOOT_LOADER,
  file,
  fileOfHugepages,
  type KernelItem,
  type NodeItem,
} from '../../node/items.js';
import { mapOf } from '../../resource/fields.js';
import { z } from '../../resource/zod.js';
import { feature, type Output } from '../feature.js';

// Early in the boot, before memory is fragmented and before the kubelet counts the pages.
const HUGEPAGES_FILE = '/etc/tmpfiles.d/metalflow-hugepages.conf';
const GRUB_FILE = '/etc/default/grub.d/zz-metalflow.cfg';

/** With these a node cannot run Kubernetes, or cannot boot at all. */
const HARMFUL_ARGUMENT =
  /^((init|rdinit|root|cgroup_disable|systemd\.unit|systemd\.mask)=|(single|emergency|rescue|nomodule)$|(module_blacklist|modprobe\.blacklist)=(.*,)?(overlay|br_netfilter)(,|$))/;

const nodeOs = {
  hugepages: mapOf(
    z.string().regex(/^[1-9]\d{0,3}(Ki|Mi|Gi)$/, 'must be a page size, such as 2Mi or 1Gi'),
    z.int().min(0).max(100_000_000),
    10,
  )
    .optional()
    .describe('How many large pages to reserve, by their size. An edit drains and reboots the node.'),
  kernelArgs: z
    .array(
      z
        .string()
        .max(500)
        .regex(
          /^[A-Za-z0-9][-\w.]*(=[-\w.,:/@+=]*)?$/,
          'must be one argument with no spaces or quotes, such as intel_iommu=on',
        )
        .refine((text) => !HARMFUL_ARGUMENT.test(text), 'would keep the node from running Kubernetes. Remove it'),
    )
    .max(50)
    .optional()
    .describe("Added to the kernel's command line. An edit drains and reboots the node."),
};

type Own = { os?: Output<typeof nodeOs> };

/** What a kernel takes only as it boots. */
export const boot = feature({
  nodeOs,
  change: { hugepages: 'held', kernelArgs: 'held' },

  render({ os: { hugepages = {}, kernelArgs = [] } = {} }: Own): NodeItem[] {
    const atBoot = { component: 'host', readBy: [BOOT] } satisfies Partial<KernelItem>;
    const pages = Object.entries(hugepages).toSorted(([a], [b]) => (a < b ? -1 : 1));
    const reservations = pages.map(([size, count]) => `w! ${fileOfHugepages(size)} - - - - ${count}\n`).join('');
    const grub = kernelArgs.length ? `GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX ${kernelArgs.join(' ')}"\n` : null;
    return [
      ...pages.map(([name, count]): NodeItem => ({
        ...atBoot,
        kind: 'hugepages',
        name,
        value: String(count),
        field: 'os.hugepages',
      })),
      ...kernelArgs.map((name): NodeItem => ({
        ...atBoot,
        kind: 'kernelArg',
        name,
        value: ARGUMENT_SET,
        field: 'os.kernelArgs',
      })),
      file(HUGEPAGES_FILE, reservations || null, { component: 'host' }),
      file(GRUB_FILE, grub, { component: 'host', readBy: [BOOT_LOADER] }),
    ];
  },
});
