export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
}

/** A Kubernetes object as it is on the wire: plain JSON. */
export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: ObjectMeta;
}

/** Where objects of type `T` live in the API. */
export interface ResourceType<T extends KubeObject = KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  /** Never set. It carries `T` to the calls that take this type. */
  readonly shape?: T;
}

export interface ObjectName {
  namespace?: string;
  name: string;
}

/** The input of every resource's workflow. */
export interface ResourceRef {
  kind: string;
  /** Empty for a Rollout. */
  namespace: string;
  name: string;
}

/** One version of a resource's spec. Work done for it is void once the resource is edited or made again. */
export interface ResourceRevision extends ResourceRef {
  uid: string;
  generation: number;
}

export function keyOf({ namespace, name }: ObjectName): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function refOf(type: ResourceType, { metadata }: KubeObject): ResourceRef {
  return { kind: type.kind, namespace: type.namespaced ? (metadata.namespace ?? 'default') : '', name: metadata.name };
}

export function revisionOf(type: ResourceType, object: KubeObject): ResourceRevision {
  return { ...refOf(type, object), uid: object.metadata.uid ?? '', generation: object.metadata.generation ?? 0 };
}

export function controllerReference(type: ResourceType, owner: { name: string; uid: string }): OwnerReference {
  return { apiVersion: type.apiVersion, kind: type.kind, name: owner.name, uid: owner.uid, controller: true };
}

export function controllerOf({ metadata }: KubeObject): OwnerReference | undefined {
  return metadata.ownerReferences?.find((owner) => owner.controller);
}
