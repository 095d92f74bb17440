import type { KubeNode } from '../resource/builtin.js';
import { digestOf } from '../resource/names.js';
import { keyOf } from '../resource/object.js';
import { ownStatusOf, locationOf, MACHINE_GROUP, type Machine } from './machine.js';
import { parseProviderId } from './provider-id.js';

const MACHINE_ANNOTATION = `${MACHINE_GROUP}/machine`;

function firstInternalIp(object: Machine | KubeNode): string | undefined {
  return object.status?.addresses?.find(({ type }) => type === 'InternalIP')?.address;
}

/** Index keys. A Machine and its Node share at least one. */
export function linkKeys(object: Machine | KubeNode): string[] {
  return [parseProviderId(object.spec?.providerID)?.instanceId, firstInternalIp(object)].filter(
    (key) => key !== undefined,
  );
}

function hasProviderIdOf(machine: Machine, node: KubeNode): boolean {
  const [theirs, ours] = [parseProviderId(node.spec?.providerID), locationOf(machine)];
  return theirs !== undefined && theirs.instanceId === ours.instanceId && theirs.regionId === ours.regionId;
}

/** The one Node that runs on the Machine's instance. Two candidates are as good as none. */
export function nodeFor(machine: Machine, nodesWith: (linkKey: string) => KubeNode[]): KubeNode | undefined {
  const nodes = [...new Set(linkKeys(machine).flatMap(nodesWith))];
  const byId = nodes.filter((node) => hasProviderIdOf(machine, node));
  // Private addresses repeat from one network to the next, so an address counts only where nothing says otherwise.
  const address = ownStatusOf(machine).provisioning ? undefined : firstInternalIp(machine);
  const byAddress = nodes.filter((node) => {
    const linkedTo = node.metadata.annotations?.[MACHINE_ANNOTATION] ?? keyOf(machine.metadata);
    return (
      address && firstInternalIp(node) === address && !node.spec?.providerID && linkedTo === keyOf(machine.metadata)
    );
  });
  const candidates = byId.length > 0 ? byId : byAddress;
  return candidates.length === 1 ? candidates[0] : undefined;
}

/** False once another host has registered under the name in `nodeRef`. */
export function isStillLinked(machine: Machine, node: KubeNode): boolean {
  if (node.spec?.providerID) return hasProviderIdOf(machine, node);
  const uid = machine.status?.nodeRef?.uid;
  return uid === undefined || uid === node.metadata.uid;
}

/** The merge patch that gives a Node its Machine's labels and taints, or nothing if it has them. It removes none. */
export function nodePatch(machine: Machine, node: KubeNode): object | undefined {
  const wanted = machine.spec?.taints ?? [];
  const present = node.spec?.taints ?? [];
  const sameSlot = (a: { key: string; effect: string }, b: { key: string; effect: string }): boolean =>
    a.key === b.key && a.effect === b.effect;
  const taints = [
    ...present.map((taint) => {
      const ours = wanted.find((other) => sameSlot(taint, other));
      return ours ? { ...taint, value: ours.value || undefined } : taint;
    }),
    ...wanted.filter((taint) => !present.some((other) => sameSlot(taint, other))),
  ];
  const labels = { ...node.metadata.labels, ...machine.spec?.metadata?.labels };
  const annotations = { ...node.metadata.annotations, [MACHINE_ANNOTATION]: keyOf(machine.metadata) };
  if (
    digestOf([labels, annotations, taints]) ===
    digestOf([node.metadata.labels ?? {}, node.metadata.annotations, present])
  )
    return undefined;
  return { metadata: { resourceVersion: node.metadata.resourceVersion, labels, annotations }, spec: { taints } };
}
