import { EVENTS } from '../../domain/resource/builtin.js';
import { fitName } from '../../domain/resource/names.js';
import type { ResourceType } from '../../domain/resource/object.js';
import { clip, printable } from '../../domain/resource/text.js';
import { KubeApiError } from '../../adapters/kubernetes/api-error.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';

export interface NewEvent {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

/** Best effort: an Event that cannot be written must not fail the step that it describes. */
export async function recordEvent(
  api: KubeApi,
  { apiVersion, kind }: ResourceType,
  { namespace, name, uid }: { namespace?: string; name: string; uid?: string },
  { type, reason, message }: NewEvent,
): Promise<void> {
  const now = new Date().toISOString();
  try {
    await api.create(EVENTS, {
      metadata: {
        namespace: namespace ?? 'default',
        name: `${fitName(name, 200)}.${process.hrtime.bigint().toString(16)}`,
      },
      involvedObject: { apiVersion, kind, namespace, name, uid },
      type,
      reason,
      message: clip(printable(message), 1000),
      source: { component: 'metalflow' },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    });
  } catch (error) {
    if (!(error instanceof KubeApiError)) throw error;
  }
}
