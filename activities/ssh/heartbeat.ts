import { asyncLocalStorage } from '@temporalio/activity';

const HEARTBEAT_MS = 2000;

/** Inside an activity, shows Temporal that the worker lives, which is also how it learns of a cancellation. */
export async function whileHeartbeating<T>(work: (cancellation: AbortSignal | undefined) => Promise<T>): Promise<T> {
  const activity = asyncLocalStorage.getStore();
  if (!activity) return work(undefined);
  const timer = setInterval(() => activity.heartbeat(), HEARTBEAT_MS);
  try {
    return await work(activity.cancellationSignal);
  } finally {
    clearInterval(timer);
  }
}
