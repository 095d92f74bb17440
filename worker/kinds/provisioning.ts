import type { WorkerKind } from '../context.js';

export const registerProvisioning: WorkerKind = () => ({});
