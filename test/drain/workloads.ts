import { namespaced, PODS } from '../../domain/resource/builtin.js';

export const BUDGETS = namespaced('policy/v1', 'PodDisruptionBudget', 'poddisruptionbudgets');

/** A running, ready pod. No kubelet confirms its shutdown, so by default it has no grace period. */
export async function addPod(api, nodeName, metadata, spec = {}) {
  const containers = [{ name: 'main', image: 'pause' }];
  await api.create(PODS, { metadata, spec: { nodeName, containers, terminationGracePeriodSeconds: 0, ...spec } });
  await api.patch(
    PODS,
    metadata,
    { status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] } },
    'status',
  );
}

export function addBudget(api, metadata, matchLabels) {
  return api.create(BUDGETS, { metadata, spec: { minAvailable: 1, selector: { matchLabels } } });
}
