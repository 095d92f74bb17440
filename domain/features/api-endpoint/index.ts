import { z } from '../../resource/zod.js';
import { feature, inKubeadm } from '../feature.js';
import { lacksEndpoint, type WithConfig } from '../kubeadm-config/config.js';
import { ownEndpoint, parseEndpoint, STABLE_NAME, type EndpointSettings } from './endpoint.js';

type Own = EndpointSettings & WithConfig & { adopt?: object };

/** Where nodes and users find the API. */
export const apiEndpoint = feature({
  kubeadm: {
    controlPlaneEndpoint: z.string().max(260).optional().describe('Your own load balancer, as host or host:port.'),
  },
  change: { controlPlaneEndpoint: 'fixed' },

  *check(settings: Own, { masters }) {
    const { controlPlaneEndpoint, virtualIP, adopt } = settings;
    const hasOwn = controlPlaneEndpoint !== undefined;
    if (hasOwn && !parseEndpoint(controlPlaneEndpoint)) {
      const rule = 'must be a DNS name or an IPv4 address with an optional port, such as api.example.com:6443';
      yield inKubeadm(rule, 'controlPlaneEndpoint');
    }
    if (hasOwn && virtualIP) yield inKubeadm('takes either controlPlaneEndpoint or virtualIP, not both');
    if (masters > 1 && !hasOwn && !virtualIP)
      yield inKubeadm('more than one master needs a virtualIP, or the controlPlaneEndpoint of your own load balancer');
    if (masters > 1 && lacksEndpoint(settings))
      yield inKubeadm(
        'this cluster was built with no controlPlaneEndpoint, so it cannot gain masters: keep to its one master',
      );
    if (adopt && !hasOwn)
      yield inKubeadm(
        'is required with adopt: keep the one that `metalflow adopt` has printed',
        'controlPlaneEndpoint',
      );
  },

  // A new address restarts the kubelet, since only a new connection shows that the API answers there.
  render: (_settings: Own, { apiAddress: address }) => [
    { kind: 'hostName', name: STABLE_NAME, address, component: 'host', readBy: ['kubelet'], repair: 'urgent' },
  ],

  fixed: (settings: Own) => ({
    controlPlaneEndpoint: { field: 'spec.kubeadm.controlPlaneEndpoint', value: ownEndpoint(settings) },
  }),
});
