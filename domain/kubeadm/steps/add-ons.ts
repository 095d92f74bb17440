import { namesOf, step, type OnNodes } from './define.js';

/** The steps for what runs in the cluster. */
export const ADD_ON_STEPS = {
  routePods: step<OnNodes>(({ nodes }) => ({
    reason: 'Configuring',
    summary: `Route the pod network on ${namesOf(nodes)}`,
  })),

  applyManifests: step(() => ({ reason: 'Configuring', summary: 'Apply the manifests' })),

  installChart: step<{ name: string }>(({ name }) => ({
    reason: 'ApplyingCharts',
    summary: `Install or upgrade the chart ${name}`,
  })),

  awaitChart: step<{ name: string }>(({ name }) => ({
    reason: 'ApplyingCharts',
    summary: `Wait for the workloads of ${name}`,
  })),

  uninstallChart: step<{ name: string }>(({ name }) => ({
    reason: 'ApplyingCharts',
    summary: `Uninstall the chart ${name}`,
    downtime: 'its objects are deleted',
  })),

  addKubeProxy: step(() => ({ reason: 'Configuring', summary: 'Add kube-proxy' })),

  removeKubeProxy: step(() => ({
    reason: 'Configuring',
    summary: 'Remove kube-proxy',
    downtime: 'Services need another proxy from then on',
  })),
};
