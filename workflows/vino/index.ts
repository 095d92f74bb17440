export { convergeVino } from './converge-vino.js';
