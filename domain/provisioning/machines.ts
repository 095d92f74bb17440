import type { HostRecord } from '../hosts/host-record.js';
import { recordNameOf } from '../hosts/identity.js';
import type { Machine } from '../machine/machine.js';
import { z } from '../resource/zod.js';
import type { Provisioning } from './schema.js';

const node = z.object({ machine: z.string().optional() }).catch({});
const nodeList = z.array(z.record(z.string(), node).catch({})).catch([]);
const nodeLists = z.object({ masters: nodeList, workers: nodeList }).catch({ masters: [], workers: [] });

/** Reads the names even from a spec that is wrong elsewhere. */
export function machinesNamedBy({ spec }: Provisioning): string[] {
  const { masters, workers } = nodeLists.parse(spec);
  return [...masters, ...workers].flatMap((entry) => Object.values(entry).flatMap(({ machine }) => machine ?? []));
}

export function hostRecordNameOf({ metadata: { namespace, name } }: Machine): string {
  return recordNameOf({ host: { kind: 'Machine', namespace, name } });
}

/** The Provisioning that holds the Machine or is about to, given those of its namespace. */
export function provisioningOf(
  machine: Machine,
  record: HostRecord | undefined,
  provisionings: Provisioning[],
): string | undefined {
  const names = (provisioning: Provisioning): boolean => machinesNamedBy(provisioning).includes(machine.metadata.name);
  return record?.spec.owner?.name ?? provisionings.find(names)?.metadata.name;
}
