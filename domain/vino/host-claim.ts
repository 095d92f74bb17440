import { parseRecord } from '../ipam/annotation-record.js';
import { keyOf, type KubeObject } from '../resource/object.js';
import { z } from '../resource/zod.js';
import { vmsInAnnotation } from './builder-annotation.js';
import { BUILDER_ANNOTATION, type VinoName } from './names.js';

export const CLAIM_ANNOTATION = 'vino.airshipit.org/claim';

const hostClaim = z.object({
  /** As `namespace/name`. */
  vino: z.string(),
  /** The VMs in the builder's annotation. Absent until the first one is written. */
  vms: z.array(z.string()).optional(),
  /** VMs that were added under a running builder, each with that builder's run: null until we have looked. */
  unbuilt: z.record(z.string(), z.string().nullable()).optional(),
});

/** Kept on the Node, where compare-and-swap gives each host to one Vino. */
export type HostClaim = z.output<typeof hostClaim>;

export function claimOn(node: KubeObject): HostClaim | undefined {
  return parseRecord(node, CLAIM_ANNOTATION, hostClaim);
}

/** Does not throw: one Node's damaged record must not stop every Vino. */
export function isClaimedBy(vino: VinoName, node: KubeObject): boolean {
  return node.metadata.annotations?.[CLAIM_ANNOTATION]?.includes(JSON.stringify(keyOf(vino))) ?? false;
}

/** The VMs of an annotation that is already there, as ViNO left it, count as built. */
export function firstClaim(vino: VinoName, node: KubeObject): HostClaim {
  const annotation = node.metadata.annotations?.[BUILDER_ANNOTATION];
  return { vino: keyOf(vino), ...(annotation !== undefined && { vms: vmsInAnnotation(annotation) }) };
}

/** The claim that goes with an annotation of these VMs. A builder waits for its first annotation, but rereads none. */
export function withVms({ vino, vms: before, unbuilt = {} }: HostClaim, vms: string[]): HostClaim {
  const known = new Set(before ?? vms);
  const waiting = vms.filter((vm) => !known.has(vm) || Object.hasOwn(unbuilt, vm));
  return claimOf(
    vino,
    vms,
    waiting.map((vm) => [vm, unbuilt[vm] ?? null]),
  );
}

/**
 * Notes the builder that is running without the new VMs, and forgets them once it no longer is. `run` must have been
 * read after the annotation was written: a builder that started just before the write would otherwise pass for a new one.
 * Runs are compared rather than times, since the host's clock is not ours.
 */
export function withBuilderRun({ vino, vms, unbuilt = {} }: HostClaim, run: string | undefined): HostClaim {
  const waiting = Object.entries(unbuilt).filter(([, noted]) =>
    noted === null ? run !== undefined : [undefined, noted].includes(run),
  );
  return claimOf(
    vino,
    vms,
    waiting.map(([vm, noted]) => [vm, noted ?? run ?? null]),
  );
}

export function isBuiltBy({ vms = [], unbuilt = {} }: HostClaim, vm: string, run: string | undefined): boolean {
  return vms.includes(vm) && unbuilt[vm] !== null && unbuilt[vm] !== run;
}

function claimOf(vino: string, vms: string[] | undefined, unbuilt: [string, string | null][]): HostClaim {
  return { vino, vms, ...(unbuilt.length > 0 && { unbuilt: Object.fromEntries(unbuilt) }) };
}
