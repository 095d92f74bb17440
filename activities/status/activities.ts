import { definitionOf } from '../../domain/kinds.js';
import type { ResourceRef, ResourceRevision } from '../../domain/resource/object.js';
import type { State } from '../../domain/resource/status.js';
import type { StatusWriter } from './status-writer.js';

export interface StatusActivities {
  reportState: (resource: ResourceRef | ResourceRevision, state: State) => Promise<void>;
}

export function createStatusActivities(status: StatusWriter): StatusActivities {
  return {
    async reportState(resource, state) {
      await status.setState(definitionOf(resource.kind).type, resource, state);
    },
  };
}
