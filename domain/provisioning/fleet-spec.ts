import { withoutNulls } from '../resource/fields.js';
import { fleetSpec, type FleetSpec } from './fleet-schema.js';
import type { Provisioning } from './schema.js';

// A Rollout reads these of a thousand cached objects at each step.
const parsed = new WeakMap<Provisioning, FleetSpec>();

/** The fields that keep a running cluster, whatever is wrong elsewhere in the spec. One that is not valid is left out. */
export function fleetSpecOf(provisioning: Provisioning): FleetSpec {
  const known = parsed.get(provisioning);
  if (known) return known;
  const raw = (provisioning.spec ?? {}) as Record<string, unknown>;
  const fields = Object.entries(fleetSpec.shape).flatMap(([name, schema]) => {
    const { data } = schema.safeParse(withoutNulls(raw[name]));
    return data === undefined ? [] : [[name, data]];
  });
  const spec = Object.fromEntries(fields) as FleetSpec;
  parsed.set(provisioning, spec);
  return spec;
}
