export * from './fleet/index.js';
export { backUpCluster } from './kubeadm/index.js';
export * from './machine/index.js';
export * from './provisioning/index.js';
export * from './software/index.js';
export * from './vino/index.js';
