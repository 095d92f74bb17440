export { lookAtHealth } from './look-at-health.js';
export { runRollout } from './run-rollout.js';
