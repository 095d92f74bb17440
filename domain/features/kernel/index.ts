import { feature, type Output } from '../feature.js';
import type { WithConfig } from '../kubeadm-config/config.js';
import { renderBase } from './base.js';
import { checkSysctls, renderSysctls, sysctls } from './sysctls.js';
const nodeOs = {
  sysctls: sysctls.optional().describe('Kernel parameters, by name. One that is removed gets its earlier value again.'),
};

type Own = WithConfig & { os?: Output<typeof nodeOs> };

/** What can be set in a running kernel. */
export const kernel = feature({
  nodeOs,
  change: { sysctls: 'held' },
  check: (settings: Own) => checkSysctls(settings.os?.sysctls ?? {}, settings),
  render: ({ os: { sysctls: own = {} } = {} }: Own, node) => [...renderBase(node, own), ...renderSysctls(own)],
});
