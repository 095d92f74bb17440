import { virtualIP } from './keepalived.js';
import { contains } from '../../network/subnets.js';
import { isIPv4 } from '../../network/subnets.js';
import { file, type FileItem, type NodeItem } from '../../node/items.js';
import { retryable } from '../../resource/problem.js';
import { feature, inKubeadm, type Output } from '../feature.js';
import type { NetworkSettings } from '../network/index.js';
import { KEEPALIVED_FILES, KEEPALIVED_UNIT, keepalivedFiles, virtualDevice } from './keepalived.js';

const kubeadm = {
  virtualIP: virtualIP.optional().describe('An address for the API that keepalived keeps on a healthy master.'),
};

type Own = Output<typeof kubeadm> & NetworkSettings;

export const virtualIp = feature({
  kubeadm,
  change: { virtualIP: 'held' },

  *check({ virtualIP, podSubnet, serviceSubnet }: Own) {
    if (!virtualIP) return;
    if (!isIPv4(virtualIP.address)) yield inKubeadm('must be an IPv4 address', 'virtualIP', 'address');
    const inside = [podSubnet, serviceSubnet].find((subnet) => contains(subnet, virtualIP.address));
    if (inside)
      yield inKubeadm(`must be in the masters' subnet, not in the cluster's own ${inside}`, 'virtualIP', 'address');
  },

  render({ virtualIP }: Own, { isMaster, isMember, isReleased, addresses }): NodeItem[] {
    if (isReleased) return KEEPALIVED_FILES.map((path) => file(path, null));
    if (!virtualIP || !isMaster) return [];
    const device = addresses ? virtualDevice(addresses, virtualIP) : '';
    const message = `The host has no interface for the virtualIP ${virtualIP.address}.`;
    const fault = device === undefined ? retryable('HostChanged', message).toObstacle() : undefined;
    // On a new master, the command that runs kubeadm starts it.
    const gated = {
      component: 'host',
      repair: 'gated',
      readBy: isMember ? [KEEPALIVED_UNIT] : [],
    } satisfies Partial<FileItem>;
    return [
      { kind: 'package', name: 'keepalived', component: 'host', repair: 'gated' },
      ...Object.entries(keepalivedFiles(virtualIP, device ?? '')).map(([path, text]) =>
        file(path, text, { ...gated, fault, madeFrom: virtualIP }),
      ),
      ...(isMember ? [{ kind: 'service', name: KEEPALIVED_UNIT, component: 'host', repair: 'gated' } as const] : []),
    ];
  },

  madeFrom: ({ virtualIP }: Own) => ({ host: { virtualIP } }),
  // A cluster may gain one, since its nodes know the API by name.
  fixed: ({ virtualIP }: Own) => ({
    virtualIP: { field: 'spec.kubeadm.virtualIP.address', value: virtualIP?.address, mayBeAdded: true },
  }),
});
