export { provisionCluster } from './provision-cluster.js';
