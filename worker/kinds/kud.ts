import { createKudActivities } from '../../activities/kud/activities.js';
import type { WorkerKind } from './context.js';

/** Its Jobs and their pods are among the Provisionings' caches, since every plan reads them. */
export const registerKud: WorkerKind = ({ api, status, ssh, options }) =>
  createKudActivities({ api, status, ssh, kudImage: options.kudImage });
