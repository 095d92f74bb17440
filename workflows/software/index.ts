export { installSoftware } from './install-software.js';
