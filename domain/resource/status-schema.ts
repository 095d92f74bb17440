import { z } from './zod.js';

const condition = z.object({
  type: z.string(),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: z.string(),
  message: z.string(),
  observedGeneration: z.int().optional(),
  lastTransitionTime: z.string().meta({ crd: { format: 'date-time' } }),
});

/** The status fields that every kind with a workflow has. Spread them into the kind's own status schema. */
export const statusFields = {
  observedGeneration: z.int().optional().describe('The generation that this status describes.'),
  conditions: z
    .array(condition)
    .meta({ crd: { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] } })
    .optional(),
  workflowId: z.string().optional().describe('The Temporal workflow that works on this resource.'),
  nextCheckAt: z.string().optional().describe('When the resource is next looked at, if nothing changes before.'),
};

/** kstatus takes a resource with no status for a finished one, so a new one must start as not yet observed. */
export const NOT_YET_OBSERVED = { crd: { default: { observedGeneration: -1 } } };
