import type { WorkerKind } from '../context.js';

export const registerMachine: WorkerKind = () => ({});
