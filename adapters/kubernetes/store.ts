import { keyOf, type KubeObject, type ObjectName } from '../../domain/resource/object.js';

interface Index<T> {
  keysOf: (object: T) => Iterable<string>;
  entries: Map<string, Set<T>>;
}

/** Objects of one type in memory, by name and by any other key. The worker fills it from a watch, a command from a list. */
export class Store<T extends KubeObject> {
  protected readonly objects = new Map<string, T>();
  private readonly indexes: Index<T>[] = [];

  constructor(objects: T[] = []) {
    for (const object of objects) this.set(keyOf(object.metadata), object);
  }

  get(name: ObjectName): T | undefined {
    return this.objects.get(keyOf(name));
  }

  list(): T[] {
    return [...this.objects.values()];
  }

  /** Gives a look-up that stays current. */
  index(keysOf: (object: T) => Iterable<string>): (key: string) => T[] {
    const index: Index<T> = { keysOf, entries: new Map() };
    for (const object of this.objects.values()) enter(index, object);
    this.indexes.push(index);
    return (key) => [...(index.entries.get(key) ?? [])];
  }

  /** Stores an object, or with none removes it, and gives the one that was there. */
  protected set(key: string, object: T | undefined): T | undefined {
    const previous = this.objects.get(key);
    if (object) this.objects.set(key, object);
    else this.objects.delete(key);
    for (const index of this.indexes) {
      if (previous) leave(index, previous);
      if (object) enter(index, object);
    }
    return previous;
  }
}

function enter<T>({ keysOf, entries }: Index<T>, object: T): void {
  for (const key of keysOf(object)) entries.set(key, (entries.get(key) ?? new Set<T>()).add(object));
}

function leave<T>({ keysOf, entries }: Index<T>, object: T): void {
  for (const key of keysOf(object)) {
    const objects = entries.get(key);
    if (objects?.delete(object) && objects.size === 0) entries.delete(key);
  }
}
