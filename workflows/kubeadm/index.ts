export { backUpCluster } from './back-up-cluster.js';
export { removeWithKubeadm } from './remove.js';
export { convergeWithKubeadm } from './runbook.js';
