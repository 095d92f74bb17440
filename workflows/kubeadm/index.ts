export { backUpCluster } from './back-up-cluster.js';
export { removeWithKubeadm } from './remove.js';
export { installWithKubeadm } from './runbook.js';
