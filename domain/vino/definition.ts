import { IP_POOLS, poolSpec } from '../ipam/pool.js';
import { AGE_COLUMN, generateCrd, readyColumn } from '../resource/crd.js';
import type { KindDefinition } from '../resource/definition.js';
import { checkSchema } from '../resource/validation.js';
import { z } from '../resource/zod.js';
import { VINOES, vinoSpec, vinoStatus } from './schema.js';
import { checkVino } from './validation.js';

const vinoDefinition: KindDefinition = {
  type: VINOES,
  workflowType: 'convergeVino',
  crd: () =>
    generateCrd(VINOES, {
      description: 'Runs VMs on Kubernetes nodes, and presents each VM to Metal3 as a BareMetalHost.',
      spec: vinoSpec,
      status: vinoStatus,
      columns: [
        readyColumn('Ready', 'status'),
        readyColumn('Reason', 'reason'),
        AGE_COLUMN,
        readyColumn('Message', 'message', 1),
      ],
    }),
  check: (manifest) => {
    const checked = checkVino(manifest);
    return checked.ok ? [] : checked.issues;
  },
};

const poolDefinition: KindDefinition = {
  type: IP_POOLS,
  crd: () =>
    generateCrd(IP_POOLS, {
      description: 'The record of who holds which addresses and MACs of one subnet.',
      spec: poolSpec,
      status: z.object({}),
      statusSubresource: false,
    }),
  check: (manifest) => {
    const checked = checkSchema(z.object({ spec: poolSpec }), manifest);
    return checked.ok ? [] : checked.issues;
  },
};

export const vinoDefinitions: KindDefinition[] = [vinoDefinition, poolDefinition];
