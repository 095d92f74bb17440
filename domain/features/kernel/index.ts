import { feature, type Output } from '../feature.js';
import type { WithConfig } from '../kubeadm-config/config.js';
import { MODULES, renderBase } from './base.js';
import { modules, renderModules } from './modules.js';
import { checkSysctls, renderSysctls, sysctls } from './sysctls.js';

const nodeOs = {
  modules: modules.optional().describe('Kernel modules to load, now and at each boot.'),
  sysctls: sysctls.optional().describe('Kernel parameters, by name. One that is removed gets its earlier value again.'),
};

type Own = WithConfig & { os?: Output<typeof nodeOs> };

/** What can be set in a running kernel. */
export const kernel = feature({
  nodeOs,
  change: { modules: 'held', sysctls: 'held' },
  check: (settings: Own) => checkSysctls(settings.os?.sysctls ?? {}, settings),
  render: ({ os: { modules: names = [], sysctls: own = {} } = {} }: Own, node) => [
    ...renderBase(node, own),
    ...renderModules(names, MODULES),
    ...renderSysctls(own),
  ],
});
