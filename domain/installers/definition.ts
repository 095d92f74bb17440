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
        // Scripts count on the places of the columns up to here.
        AGE_COLUMN,
        { name: 'Version', type: 'string', jsonPath: '.status.kubeadm.version' },
        { name: 'Healthy', type: 'string', jsonPath: '.status.conditions[?(@.type=="Healthy")].status' },
        { name: 'Change', type: 'string', jsonPath: '.status.conditions[?(@.type=="UpToDate")].reason' },
        { name: 'Backup', type: 'date', jsonPath: '.status.kubeadm.lastBackup.at' },
        { name: 'Certificates', type: 'string', jsonPath: '.status.kubeadm.certificatesExpireAt' },
        readyColumn('Message', 'message', 1),
      ],
    }),
};
