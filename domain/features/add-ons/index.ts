import { charts } from '../../charts/schema.js';
import { chartFaults } from '../../charts/check.js';
import { objectName } from '../../resource/fields.js';
import { z } from '../../resource/zod.js';
import { feature, inKubeadm, type InputRef, type Output } from '../feature.js';

const kubeadm = {
  manifests: z.array(objectName).max(100).default([]).describe('ConfigMaps of manifests to apply to the cluster.'),
  charts: charts.optional().describe('Helm releases, by their names.'),
};

type Own = Output<typeof kubeadm>;

export const MANIFESTS_FIELD = 'spec.kubeadm.manifests';

/** Manifests and charts. They put nothing on a node, and the cluster itself records which it has. */
export const addOns = feature({
  kubeadm,
  change: { manifests: 'held', charts: 'held' },
  unrecorded: ['manifests', 'charts'],

  check: ({ charts = {} }: Own) =>
    [...chartFaults(charts)].map(({ path, message }) => inKubeadm(message, 'charts', ...path.map(String))),

  inputs: ({ manifests, charts = {} }: Own) => [
    ...manifests.map((name): InputRef => ({ kind: 'ConfigMap', name, field: MANIFESTS_FIELD })),
    ...(['secretName', 'valuesSecretName'] as const).flatMap((key) =>
      Object.entries(charts).flatMap(([release, { [key]: name }]): InputRef[] =>
        name ? [{ kind: 'Secret', name, field: `spec.kubeadm.charts.${release}` }] : [],
      ),
    ),
  ],

  // Their values come from what they hold, and are compared with the cluster's own records.
  values: () => ({}),
});
