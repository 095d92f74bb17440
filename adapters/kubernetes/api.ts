import type { KubeConfig } from '@kubernetes/client-node';
import type { KubeObject, ObjectName, ResourceType } from '../../domain/resource/object.js';
import { redoOnConflict, unlessMissing } from './api-error.js';
import { Transport } from './transport.js';

export interface ListOptions {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Leaves everything but `metadata` on the server. */
  metadataOnly?: boolean;
}

export interface ListPage<T> {
  metadata: { resourceVersion: string; continue?: string };
  items: T[];
}

export interface DeleteOptions {
  /** Spares an object that was made again under the same name. */
  uid?: string;
  resourceVersion?: string;
  propagationPolicy?: 'Background' | 'Foreground' | 'Orphan';
  gracePeriodSeconds?: number;
}

export interface ApplyOptions {
  fieldManager?: string;
  dryRun?: boolean;
}

export const FIELD_MANAGER = 'metalflow';
const PAGE_SIZE = 500;
const MERGE_PATCH = 'application/merge-patch+json';

export function groupPath(apiVersion: string): string {
  return `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion}`;
}

export function pathOf(
  type: ResourceType,
  { namespace, name }: Partial<ObjectName> = {},
  subresource?: string,
): string {
  const scope = type.namespaced && namespace ? ['namespaces', namespace] : [];
  const steps = [...scope, type.plural, name, subresource].filter((step) => step !== undefined);
  // A URL would fold these away, and the request would reach a collection in place of one object.
  if (steps.some((step) => /^\.{0,2}$/.test(step))) throw new Error(`"${name}" is not the name of a ${type.kind}.`);
  return [groupPath(type.apiVersion), ...steps.map(encodeURIComponent)].join('/');
}

export function metadataAccept(kind: 'PartialObjectMetadata' | 'PartialObjectMetadataList'): string {
  return `application/json;as=${kind};g=meta.k8s.io;v=v1`;
}

/** Typed calls to one cluster. A failure is a `KubeApiError`. */
export class KubeApi {
  readonly transport: Transport;

  constructor(server: KubeConfig | Transport) {
    this.transport = server instanceof Transport ? server : new Transport(server);
  }

  /** Nothing if the object, or its whole type, is missing. */
  get<T extends KubeObject>(type: ResourceType<T>, name: ObjectName): Promise<T | undefined> {
    return unlessMissing(this.transport.json<T>({ method: 'GET', path: pathOf(type, name) }));
  }

  /** Empty if the type is missing. */
  async list<T extends KubeObject>(type: ResourceType<T>, options: ListOptions = {}): Promise<T[]> {
    const collect = async (): Promise<T[]> => {
      const items: T[] = [];
      for await (const page of this.pages(type, options)) items.push(...page.items);
      return items;
    };
    return (await unlessMissing(collect())) ?? [];
  }

  async *pages<T extends KubeObject>(
    type: ResourceType<T>,
    options: ListOptions,
    signal?: AbortSignal,
  ): AsyncGenerator<ListPage<T>> {
    const { namespace, labelSelector, fieldSelector, metadataOnly } = options;
    let token: string | undefined;
    do {
      const page = await this.transport.json<ListPage<T>>({
        method: 'GET',
        path: pathOf(type, { namespace }),
        query: { labelSelector, fieldSelector, limit: PAGE_SIZE, continue: token },
        accept: metadataOnly ? metadataAccept('PartialObjectMetadataList') : undefined,
        signal,
      });
      yield { ...page, items: page.items ?? [] };
      token = page.metadata.continue;
    } while (token);
  }

  create<T extends KubeObject>(type: ResourceType<T>, object: NoInfer<T>): Promise<T> {
    const path = pathOf(type, { namespace: object.metadata.namespace });
    return this.transport.json({ method: 'POST', path, body: typed(type, object) });
  }

  /** Fails with 409 if the object has changed since it was read. */
  replace<T extends KubeObject>(type: ResourceType<T>, object: NoInfer<T>, subresource?: 'status'): Promise<T> {
    return this.transport.json({
      method: 'PUT',
      path: pathOf(type, object.metadata, subresource),
      body: typed(type, object),
    });
  }

  /** A JSON merge patch. With `metadata.resourceVersion` in it, it is conditional. */
  patch<T extends KubeObject>(
    type: ResourceType<T>,
    name: ObjectName,
    patch: object,
    subresource?: 'status',
  ): Promise<T> {
    return this.transport.json({
      method: 'PATCH',
      path: pathOf(type, name, subresource),
      body: patch,
      contentType: MERGE_PATCH,
    });
  }

  /** Server-side apply, which takes over the fields that it sets and refuses unknown ones. */
  apply<T extends KubeObject>(type: ResourceType<T>, object: NoInfer<T>, options: ApplyOptions = {}): Promise<T> {
    const { fieldManager = FIELD_MANAGER, dryRun } = options;
    return this.transport.json({
      method: 'PATCH',
      path: pathOf(type, object.metadata),
      query: { fieldManager, force: true, fieldValidation: 'Strict', dryRun: dryRun ? 'All' : undefined },
      body: typed(type, object),
      contentType: 'application/apply-patch+yaml',
    });
  }

  /** False if the object was already gone. */
  async delete(type: ResourceType, name: ObjectName, options: DeleteOptions = {}): Promise<boolean> {
    const { uid, resourceVersion, propagationPolicy = 'Background', gracePeriodSeconds } = options;
    const body = { propagationPolicy, gracePeriodSeconds, preconditions: { uid, resourceVersion } };
    return (
      (await unlessMissing(this.transport.text({ method: 'DELETE', path: pathOf(type, name), body }))) !== undefined
    );
  }

  /**
   * Compare-and-swap. `change` gets the stored object, if any, and returns what to store, or nothing to leave it.
   * It runs again whenever someone else wrote first. Gives what is stored in the end.
   */
  update<T extends KubeObject>(
    type: ResourceType<T>,
    name: ObjectName,
    change: (current: T | undefined) => NoInfer<T> | undefined | Promise<NoInfer<T> | undefined>,
  ): Promise<T | undefined> {
    return redoOnConflict(async () => {
      const current = await this.get(type, name);
      const next = await change(current);
      if (!next) return current;
      if (!current) return this.create(type, next);
      const metadata = { ...next.metadata, resourceVersion: current.metadata.resourceVersion };
      return this.replace(type, { ...next, metadata });
    });
  }

  close(): void {
    this.transport.close();
  }
}

function typed<T extends KubeObject>({ apiVersion, kind }: ResourceType, object: T): T {
  return { ...object, apiVersion, kind };
}
