import type { NodeHealth } from './node-health.js';
import { STATIC_PODS } from '../../node/paths.js';

/** The pods whose manifests are worth a look. One that has only just stopped may be waiting for its next start. */
export function podsInDoubt({ kubelet, pods }: NodeHealth, isApiUp: boolean): string[] {
  if (!kubelet.running) return [];
  return STATIC_PODS.filter((name) => {
    const pod = pods[name];
    if (!isApiUp && (name === 'kube-apiserver' || name === 'etcd')) return name === 'kube-apiserver' || !pod?.running;
    return !pod || (!pod.running && pod.restarts >= 2);
  });
}
