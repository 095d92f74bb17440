import { z } from 'zod';
import { classifyFault, type FaultClass } from '../../domain/machine/ecs-faults.js';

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
  .refine((text) => text !== 'undefined')
  .optional()
  .catch(undefined);
const amount = z.number().nonnegative().optional().catch(undefined);
const sdkError = z
  .object({ name: identifier, code: identifier, requestId: identifier, statusCode: amount, retryAfter: amount })
  .catch({});

/** The SDK's messages hold the whole URL, user data included, and ECS's own can quote the signed request. */
export function fromSdkError(action: string, error: unknown): EcsError {
  const { name, code, requestId, statusCode, retryAfter } = sdkError.parse(error);
  if (code && statusCode) {
    const request = requestId ? `, request ${requestId}` : '';
    const message = `ECS answered ${action} with ${code} (HTTP ${statusCode}${request})`;
    return new EcsError(message, code, classifyFault(code, statusCode), retryAfter);
  }
  if (name === 'SyntaxError' || statusCode) return unreadableReply(action);
  const cause = name === 'RequestTimeoutError' ? 'Timeout' : (code ?? 'ConnectionFailed');
  return new EcsError(`ECS did not answer ${action} (${cause})`, cause, 'OutcomeUnknown');
}

export function unreadableReply(action: string): EcsError {
  return new EcsError(`ECS answered ${action} with an unreadable reply`, 'UnreadableReply', 'OutcomeUnknown');
}
