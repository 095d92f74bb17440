// The build bundles this file. Loaded as it comes, the library's 800 generated modules delay every start by a second.
export { KubeConfig } from '@kubernetes/client-node/dist/config.js';
