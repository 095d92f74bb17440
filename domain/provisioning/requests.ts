import { REPROVISION_ANNOTATION, RETRY_ANNOTATION } from '../resource/api-group.js';
import type { Provisioning } from './schema.js';

export type Requests = Partial<Record<'retry' | 'reprovision', string>>;

/** The requests whose present value has not been taken up yet. */
export function openRequests({ metadata, status }: Provisioning): Requests {
  const asked = {
    retry: metadata.annotations?.[RETRY_ANNOTATION],
    reprovision: metadata.annotations?.[REPROVISION_ANNOTATION],
  };
  return Object.fromEntries(
    Object.entries(asked).filter(([name, value]) => value !== undefined && value !== status?.requests?.[name]),
  );
}
