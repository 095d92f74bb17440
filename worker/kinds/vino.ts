import type { WorkerKind } from '../context.js';

export const registerVino: WorkerKind = () => ({});
