import type { ProvisioningSpec } from '../provisioning/schema.js';
import type { FieldIssue } from '../resource/validation.js';

export function checkKubeadmSpec(_spec: ProvisioningSpec, _masterCount: number): FieldIssue[] {
  return [{ path: ['spec', 'kubeadm'], message: 'is not available in this build' }];
}
