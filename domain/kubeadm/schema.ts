import { z } from 'zod';

export const kubeadmSpec = z.strictObject({ version: z.string() });
export const kubeadmStatus = z.object({});

export type KubeadmSpec = z.output<typeof kubeadmSpec>;
