import type { WorkerKind } from '../context.js';

export const registerSoftware: WorkerKind = () => ({});
