import type { Inspection } from './inspect.js';
import type { NodeTarget } from './target.js';

/** Tries each new login from the node. Gives the message for one that its server refuses. */
export async function tryLogins({ host, readProxy }: NodeTarget, { items }: Inspection): Promise<string | undefined> {
  for (const item of items) {
    if (item.kind !== 'login') continue;
    const { isRefused, silence } = await host.node.tryLogin(item.origin, item.login, await readProxy());
    if (isRefused) return item.refusal;
    const obstacle = silence ? item.unverified?.(silence) : undefined;
    if (obstacle) throw host.problem(obstacle.remedy, obstacle.reason, obstacle.message);
  }
  return undefined;
}
