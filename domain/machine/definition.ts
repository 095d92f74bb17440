import { AGE_COLUMN, generateCrd, type PrinterColumn } from '../resource/crd.js';
import type { KindDefinition } from '../resource/definition.js';
import type { FieldIssue } from '../resource/validation.js';
import { checkNewMachine } from './check.js';
import { isEcsMachine, MACHINES, machineSpec, machineStatus, type Machine } from './machine.js';

const column = (name: string, jsonPath: string, priority?: number): PrinterColumn => ({
  name,
  type: 'string',
  jsonPath,
  priority,
});
const label = (name: string): string => `.metadata.labels['machine\\.openshift\\.io/${name}']`;

function check(manifest: Machine): FieldIssue[] {
  if (!isEcsMachine(manifest) || manifest.spec?.providerID) return [];
  const checked = checkNewMachine(manifest);
  return 'issues' in checked ? checked.issues : [];
}

export const machineDefinition: KindDefinition = {
  type: MACHINES,
  workflowType: 'runMachine',
  crdFlag: 'machine',
  check,
  crd: () =>
    generateCrd(MACHINES, {
      description: "A cloud instance. Compatible with OpenShift's Machine.",
      spec: machineSpec,
      status: machineStatus,
      columns: [
        column('Phase', '.status.phase'),
        column('Type', label('instance-type')),
        column('Region', label('region')),
        column('Zone', label('zone')),
        AGE_COLUMN,
        column('Node', '.status.nodeRef.name', 1),
        column('ProviderID', '.spec.providerID', 1),
        column('State', '.status.providerStatus.instanceState', 1),
      ],
    }),
};
