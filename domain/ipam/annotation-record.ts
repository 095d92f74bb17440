import { parseJson } from '../resource/json.js';
import type { KubeObject } from '../resource/object.js';
import { stalled } from '../resource/problem.js';
import type { z } from '../resource/zod.js';

/** Reads JSON that we keep in an annotation. A damaged record stops the work, since it says what is ours to delete. */
export function parseRecord<T>({ metadata }: KubeObject, annotation: string, schema: z.ZodType<T>): T | undefined {
  const text = metadata.annotations?.[annotation];
  if (text === undefined) return undefined;
  const record = parseJson(schema, text);
  if (record !== undefined) return record;
  const damaged = `The annotation ${annotation} of ${metadata.name} is damaged`;
  throw stalled('RecordDamaged', `${damaged}. Remove it, and it is written again.`);
}
