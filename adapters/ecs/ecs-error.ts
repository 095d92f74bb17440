import { classifyFault, type FaultClass } from '../../domain/machine/ecs-faults.js';
import { z } from '../../domain/resource/zod.js';
import type { Answer } from './post.js';

/** The only error that leaves the adapter. It never has a cause, and holds no text of the request or the reply. */
export class EcsError extends Error {
  override readonly name = 'EcsError';

  constructor(
    message: string,
    readonly code: string,
    readonly fault: FaultClass,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

const identifier = z
  .string()
  .regex(/^[\w.-]{1,100}$/)
  .optional()
  .catch(undefined);
const errorBody = z
  .object({ Code: identifier, RequestId: identifier, code: identifier, requestId: identifier })
  .catch({});
const systemError = z.object({ code: identifier }).catch({});
const milliseconds = z.coerce.number().nonnegative().optional().catch(undefined);

/** Leaves out ECS's own message, which can quote the signed request, user data included. */
export function refusal(action: string, { status, headers, body }: Answer): EcsError {
  const said = errorBody.parse(body);
  const [code, requestId] = [said.Code ?? said.code, said.RequestId ?? said.requestId];
  if (!code) return unreadableReply(action);
  const request = requestId ? `, request ${requestId}` : '';
  const message = `ECS answered ${action} with ${code} (HTTP ${status}${request})`;
  return new EcsError(message, code, classifyFault(code, status), milliseconds.parse(headers['x-acs-retry-after']));
}

export function noAnswer(action: string, error: unknown, via = ''): EcsError {
  const cause = systemError.parse(error).code ?? 'ConnectionFailed';
  return new EcsError(`ECS did not answer ${action}${via} (${cause})`, cause, 'OutcomeUnknown');
}

export function unreadableReply(action: string): EcsError {
  return new EcsError(`ECS answered ${action} with an unreadable reply`, 'UnreadableReply', 'OutcomeUnknown');
}
