import type { WorkerKind } from '../context.js';

export const registerKubeadm: WorkerKind = () => ({});
