import { createHash } from 'node:crypto';
import { parseAllDocuments } from 'yaml';
import type { ConfigMap, DaemonSet } from '../../resource/builtin.js';
import type { KubeObject } from '../../resource/object.js';
import { retryable } from '../../resource/problem.js';

export const FLANNEL = {
  url: 'https://raw.githubusercontent.com/flannel-io/flannel/v0.28.9/Documentation/kube-flannel.yml',
  sha256: 'e875824be2f552b45711dbda91af81b17eb961d00025d914d9fef18fad8f09c0',
};

export const FLANNEL_REGISTRY = 'ghcr.io';
export const FLANNEL_IMAGES = ['flannel:v0.28.9', 'flannel-cni-plugin:v1.9.1-flannel3'].map(
  (name) => `${FLANNEL_REGISTRY}/flannel-io/${name}`,
);

export const FLANNEL_CONFLIST = '/etc/cni/net.d/10-flannel.conflist';
export const FLANNEL_HEALTH_PORT = 8081;
export const FLANNEL_TUNNEL_PORT = 8472;

const NETWORK_KEY = 'net-conf.json';

/** The objects of Flannel's released manifest, for this pod subnet. */
export function flannelObjects(manifest: Buffer, podSubnet: string, release = FLANNEL): KubeObject[] {
  const sha256 = createHash('sha256').update(manifest).digest('hex');
  if (sha256 !== release.sha256) {
    throw retryable(
      'FlannelUnavailable',
      `${release.url} came with the checksum ${sha256}, not ${release.sha256}, so it was not applied. ` +
        'A proxy or a login page may have answered in its place.',
    );
  }
  const objects = parseAllDocuments(manifest.toString()).map((document) => document.toJS() as ConfigMap & DaemonSet);
  objects.forEach(useNodeAddress);
  for (const { data } of objects) {
    if (!data?.[NETWORK_KEY]) continue;
    data[NETWORK_KEY] = JSON.stringify({ ...(JSON.parse(data[NETWORK_KEY]) as object), Network: podSubnet }, null, 2);
  }
  return objects;
}

/** Left to itself, Flannel takes the default route's NIC, and there it may take the virtual IP. */
function useNodeAddress({ spec }: DaemonSet): void {
  const [flanneld] = spec?.template.spec?.containers ?? [];
  if (!flanneld) return;
  flanneld.env = [
    ...(flanneld.env ?? []),
    { name: 'NODE_IP', valueFrom: { fieldRef: { fieldPath: 'status.hostIP' } } },
  ];
  flanneld.args = [...(flanneld.args ?? []), '--iface=$(NODE_IP)'];
}
