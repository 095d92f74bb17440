import type { Context } from '@temporalio/activity';
import { ApplicationFailure, ApplicationFailureCategory } from '@temporalio/common';
import type { ActivityInterceptors } from '@temporalio/worker';
import { Problem } from '../domain/resource/problem.js';
import { LOGIN_REFUSED } from '../domain/ssh/target.js';
import type { Metrics } from './metrics.js';

const HEARTBEAT_MS = 2_000;

/** Around every activity: heartbeats, measures, and carries a `Problem` to the workflow whole. */
export function stepInterceptor({ stepSeconds, stepRetries }: Metrics): (context: Context) => ActivityInterceptors {
  return (context) => ({
    inbound: {
      async execute(input, next) {
        const { activityType: step, attempt, isLocal } = context.info;
        if (attempt > 1) stepRetries.inc({ step });
        const stopClock = stepSeconds.startTimer({ step });
        const heartbeats = isLocal ? undefined : keepBeating(context);
        try {
          const result = await next(input);
          stopClock({ outcome: 'done' });
          return result;
        } catch (error) {
          stopClock({ outcome: error instanceof Problem ? error.remedy : 'retry' });
          throw error instanceof Problem ? toFailure(error) : error;
        } finally {
          clearInterval(heartbeats);
        }
      },
    },
  });
}

/** Repeats the details that the activity last gave, so that a timed beat does not wipe them. */
function keepBeating(context: Context): NodeJS.Timeout {
  const beat = context.heartbeat;
  let latest: unknown;
  Object.assign(context, { heartbeat: (details?: unknown) => beat((latest = details ?? latest)) });
  return setInterval(() => beat(latest), HEARTBEAT_MS);
}

function toFailure(problem: Problem): ApplicationFailure {
  return ApplicationFailure.create({
    message: problem.message,
    type: problem.reason,
    // A refused login is left to the workflow's slower back-off, since OpenSSH blocks a client that fails quickly.
    nonRetryable: problem.remedy !== 'retry' || problem.reason === LOGIN_REFUSED,
    details: [problem.toObstacle()],
    category: problem.remedy === 'wait' ? ApplicationFailureCategory.BENIGN : undefined,
  });
}
