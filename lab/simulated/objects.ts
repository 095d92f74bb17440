import { randomUUID } from 'node:crypto';
import { isPlainMap } from '../../domain/resource/json.js';
import { keyOf, type KubeObject, type ObjectName, type ResourceType } from '../../domain/resource/object.js';

type Type<T extends KubeObject> = Pick<ResourceType<T>, 'plural'> & Partial<ResourceType<T>>;

export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isPlainMap(patch)) return patch;
  const merged = { ...(isPlainMap(target) ? target : {}) };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete merged[key];
    else if (value !== undefined) merged[key] = mergePatch(merged[key], value);
  }
  return merged;
}

function holds(target: unknown, patch: unknown): boolean {
  if (!isPlainMap(patch)) return patch === undefined || isSame(target ?? null, patch);
  return isPlainMap(target) && Object.keys(patch).every((key) => holds(target[key], patch[key]));
}

// Node's own deep comparison is several times slower, and this runs for every object in every simulated second.
function isSame(a: unknown, b: unknown): boolean {
  if (a === b || !a || !b || typeof a !== 'object' || typeof b !== 'object') return a === b;
  const keys = Object.keys(a) as (keyof object)[];
  return keys.length === Object.keys(b).length && keys.every((key) => isSame(a[key], b[key]));
}

/** What a cluster's etcd holds. */
export class ObjectStore {
  private version = 0;
  private readonly byType: Map<string, Map<string, KubeObject>>;

  /** `snapshot` is that of an earlier store. */
  constructor(snapshot = '[]') {
    const types = JSON.parse(snapshot) as [string, [string, KubeObject][]][];
    this.byType = new Map(types.map(([plural, objects]) => [plural, new Map(objects)]));
  }

  get snapshot(): string {
    return JSON.stringify([...this.byType].map(([plural, objects]) => [plural, [...objects]]));
  }

  get<T extends KubeObject>({ plural }: Type<T>, name: ObjectName): T | undefined {
    return this.byType.get(plural)?.get(keyOf(name)) as T | undefined;
  }

  list<T extends KubeObject>({ plural }: Type<T>): T[] {
    return [...(this.byType.get(plural)?.values() ?? [])] as T[];
  }

  put<T extends KubeObject>(type: Type<T>, object: T): T {
    const metadata = {
      uid: this.get(type, object.metadata)?.metadata.uid ?? randomUUID(),
      resourceVersion: String(++this.version),
    };
    const stored = { ...object, metadata: { ...object.metadata, ...metadata } };
    this.byType.set(
      type.plural,
      (this.byType.get(type.plural) ?? new Map<string, KubeObject>()).set(keyOf(object.metadata), stored),
    );
    return stored;
  }

  /** Writes only if the patch changes something. */
  patch<T extends KubeObject>(type: Type<T>, name: ObjectName, patch: object): void {
    const stored = this.get(type, name);
    if (stored && !holds(stored, patch)) this.put(type, mergePatch(stored, patch) as T);
  }

  delete<T extends KubeObject>({ plural }: Type<T>, name: ObjectName): boolean {
    return this.byType.get(plural)?.delete(keyOf(name)) ?? false;
  }
}
