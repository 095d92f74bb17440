import { z } from '../../resource/zod.js';
import { feature, inKubeadm, type Output } from '../feature.js';
import type { ConfigSettings } from '../kubeadm-config/index.js';
import type { NetworkSettings } from '../network/index.js';

const kubeadm = { kubeProxy: z.boolean().optional().describe('With false, the cluster has no kube-proxy.') };

type Own = Output<typeof kubeadm> & ConfigSettings & NetworkSettings;

/** kube-proxy's settings lie in the cluster, so it renders nothing for a node. */
export const kubeProxy = feature({
  kubeadm,
  change: { kubeProxy: 'held' },

  *check({ kubeProxy, network }: Own) {
    if (kubeProxy === false && network === 'flannel')
      yield inKubeadm('cannot be false with Flannel, which needs it: set network to none', 'kubeProxy');
  },

  madeFrom: ({ config: { KubeProxyConfiguration }, imageRepository }: Own) => ({
    kubeProxy: { KubeProxyConfiguration, imageRepository },
  }),
  values: ({ kubeProxy }: Own) => ({ hashed: { kubeProxy: kubeProxy === false ? false : undefined } }),
  alsoRestarts: (setting, { kubeProxy }: Own) =>
    kubeProxy !== false && /^(KubeProxyConfiguration\.|imageRepository$)/.test(setting) ? ['kube-proxy'] : [],
});
