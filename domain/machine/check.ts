import type { FieldIssue } from '../resource/validation.js';
import { CLUSTER_LABEL, ownerOf, type Machine } from './machine.js';
import { tagsForCreate } from './ownership.js';
import { parseProviderSpec, type ProviderSpec } from './provider-spec.js';

const MAX_TAGS = 20;
const HOST_NAME = /^(?=.{2,64}$)[a-z0-9]+([-.][a-z0-9]+)*$/i;

/** Everything that would stop a create and shows without asking ECS. Unknown keys are listed only beside real faults. */
export function checkNewMachine(machine: Machine): { spec: ProviderSpec } | { issues: FieldIssue[] } {
  const owner = ownerOf(machine);
  const { spec, issues: specIssues, warnings } = parseProviderSpec(machine.spec?.providerSpec?.value);
  const excessTags = spec ? tagsForCreate(owner, spec.tag).length - MAX_TAGS : 0;
  if (excessTags > 0) {
    const room = MAX_TAGS - tagsForCreate(owner, []).length;
    specIssues.push({ path: ['tag'], message: `takes at most ${room} tags; remove ${excessTags}` });
  }

  const issues: FieldIssue[] = [];
  if (!owner.clusterId)
    issues.push({ path: ['metadata', 'labels', CLUSTER_LABEL], message: 'is required: it names the cluster' });
  if (owner.name && !HOST_NAME.test(owner.name)) {
    const message = 'is the host name, so it needs 2 to 64 characters and no two of "-" and "." in a row';
    issues.push({ path: ['metadata', 'name'], message });
  }
  if (specIssues.length > 0) issues.push(...[...warnings, ...specIssues].map(inProviderSpec));
  return spec && issues.length === 0 ? { spec } : { issues };
}

export function inProviderSpec({ path, message }: FieldIssue): FieldIssue {
  return { path: ['spec', 'providerSpec', 'value', ...path], message };
}
