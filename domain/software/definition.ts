import { AGE_COLUMN, generateCrd, readyColumn } from '../resource/crd.js';
import type { KindDefinition } from '../resource/definition.js';
import { softwareFields, SOFTWARES, softwareStatus, type Software } from './schema.js';
import { parseSoftwareSpec } from './spec.js';

export const softwareDefinitions: KindDefinition[] = [
  {
    type: SOFTWARES,
    workflowType: 'installSoftware',
    crd: () =>
      generateCrd(SOFTWARES, {
        description: 'The Debian packages that the hosts of one cluster must have.',
        spec: softwareFields,
        status: softwareStatus,
        shortNames: ['sw'],
        columns: [
          { name: 'Cluster', type: 'string', jsonPath: '.status.cluster' },
          readyColumn('Ready', 'status'),
          { name: 'Hosts', type: 'integer', jsonPath: '.status.hostCount' },
          { name: 'Done', type: 'integer', jsonPath: '.status.readyHostCount' },
          readyColumn('Reason', 'reason'),
          readyColumn('Message', 'message', 1),
          AGE_COLUMN,
        ],
      }),
    check: (software: Software) => {
      const spec = parseSoftwareSpec(software.spec);
      return spec.ok ? [] : spec.issues;
    },
  },
];
