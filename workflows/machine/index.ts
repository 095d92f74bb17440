export { recheckMachines } from './recheck-machines.js';
export { runMachine } from './run-machine.js';
