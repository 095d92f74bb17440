import { AGE_COLUMN, generateCrd, readyColumn } from '../resource/crd.js';
import type { KindDefinition } from '../resource/definition.js';
import { checkProvisioning } from '../provisioning/parse.js';
import { PROVISIONINGS, provisioningSpec, provisioningStatus } from '../provisioning/schema.js';
import { INSTALLERS } from './index.js';

export const provisioningDefinition: KindDefinition = {
  type: PROVISIONINGS,
  workflowType: 'provisionCluster',
  check(manifest) {
    const checked = checkProvisioning(manifest, INSTALLERS);
    return checked.ok ? [] : checked.issues;
  },
  crd: () =>
    generateCrd(PROVISIONINGS, {
      description: 'A Kubernetes cluster, and the hosts that it is installed on.',
      spec: provisioningSpec,
      status: provisioningStatus,
      shortNames: ['bpa'],
      columns: [
        { name: 'Cluster', type: 'string', jsonPath: '.status.cluster' },
        readyColumn('Ready', 'status'),
        { name: 'Nodes', type: 'integer', jsonPath: '.status.nodeCount' },
        readyColumn('Reason', 'reason'),
        AGE_COLUMN,
        readyColumn('Message', 'message', 1),
      ],
    }),
};
