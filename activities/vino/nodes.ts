import { NODES, type KubeNode } from '../../domain/resource/builtin.js';
import { keyOf } from '../../domain/resource/object.js';
import { builderRun } from '../../domain/vino/builders.js';
import {
  CLAIM_ANNOTATION,
  claimOn,
  firstClaim,
  withBuilderRun,
  withVms,
  type HostClaim,
} from '../../domain/vino/host-claim.js';
import { BUILDER_ANNOTATION, type VinoName } from '../../domain/vino/names.js';
import type { VinoPlan } from '../../domain/vino/plan.js';
import { redoOnConflict, unlessMissing } from '../../adapters/kubernetes/api-error.js';
import { readBuilders, type VinoContext } from './gather-facts.js';

/** A null removes the annotation. */
type Annotations = Record<string, string | null>;

/** Does nothing if another Vino came first. The next plan then reports that. */
export function claimNode(context: VinoContext, vino: VinoName, host: string): Promise<void> {
  return annotate(context, host, (node): Annotations => (claimOn(node) ? {} : asAnnotation(firstClaim(vino, node))));
}

export async function annotateNode(
  context: VinoContext,
  vino: VinoName,
  { host, text, vms }: VinoPlan['annotations'][number],
): Promise<void> {
  await annotateOwn(context, vino, host, (claim) => ({
    [BUILDER_ANNOTATION]: text,
    ...asAnnotation(withVms(claim, vms)),
  }));
  await annotateOwn(context, vino, host, async (claim) => {
    if (!claim.unbuilt) return {};
    const pods = await readBuilders(context, vino, host);
    return asAnnotation(withBuilderRun(claim, builderRun(pods.get(host))));
  });
}

export function releaseNode(context: VinoContext, vino: VinoName, host: string): Promise<void> {
  return annotateOwn(context, vino, host, () => ({ [BUILDER_ANNOTATION]: null, [CLAIM_ANNOTATION]: null }));
}

function asAnnotation(claim: HostClaim): Annotations {
  return { [CLAIM_ANNOTATION]: JSON.stringify(claim) };
}

function annotateOwn(
  context: VinoContext,
  vino: VinoName,
  host: string,
  change: (claim: HostClaim) => Annotations | Promise<Annotations>,
): Promise<void> {
  return annotate(context, host, (node) => {
    const claim = claimOn(node);
    return claim?.vino === keyOf(vino) ? change(claim) : {};
  });
}

/** Patches only what differs, and only if the Node is still as it was read. A Node that is gone needs nothing. */
function annotate(
  { api }: VinoContext,
  name: string,
  change: (node: KubeNode) => Annotations | Promise<Annotations>,
): Promise<void> {
  return redoOnConflict(async () => {
    const node = await api.get(NODES, { name });
    if (!node) return;
    const { resourceVersion, annotations: stored = {} } = node.metadata;
    const differing = Object.entries(await change(node)).filter(([key, value]) => (stored[key] ?? null) !== value);
    if (differing.length === 0) return;
    await unlessMissing(
      api.patch(NODES, { name }, { metadata: { resourceVersion, annotations: Object.fromEntries(differing) } }),
    );
  });
}
