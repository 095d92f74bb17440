import { LOGINS_SECRET } from '../../domain/gateway/protocol.js';
import { SECRETS, type Secret } from '../../domain/resource/builtin.js';
import { messageOf } from '../../domain/resource/problem.js';
import { WorkQueue } from '../controller/work-queue.js';
import type { WorkerContext } from './context.js';
import { watchSecrets } from './shared-watches.js';

/** Shuts the holders of a deleted SSH Secret's key out of the gateway, which may read no such Secret itself. */
export function withdrawGatewayLogins({ api, controller, logger, options, namespace: own }: WorkerContext): void {
  const secrets = watchSecrets(controller);

  /** Nothing if no entry has lost its Secret. */
  async function withoutDeleted(logins: Secret): Promise<Secret | undefined> {
    const { namespace } = logins.metadata;
    const entries = Object.entries(logins.data ?? {});
    // Not from the cache, which may have yet to see a new Secret.
    const sources = await Promise.all(entries.map(([name]) => api.get(SECRETS, { namespace, name })));
    const kept = entries.filter((_entry, index) => sources[index]);
    return kept.length < entries.length ? { ...logins, data: Object.fromEntries(kept) } : undefined;
  }

  const queue = new WorkQueue<string>({
    async handle(namespace) {
      if (controller.isLeading)
        await api.update(SECRETS, { namespace, name: LOGINS_SECRET }, (logins) => logins && withoutDeleted(logins));
    },
    merge: (queued) => queued,
    onError: (namespace, error) =>
      logger.warn({ namespace, error: messageOf(error) }, "Cannot withdraw a deleted Secret's login at the gateway"),
    concurrency: 4,
  });

  function review({ metadata: { namespace = own } }: Secret): void {
    const hasKeyFile = namespace === own && options.sshKeyFile !== undefined;
    if (!hasKeyFile && secrets.get({ namespace, name: LOGINS_SECRET })) queue.add(namespace, namespace);
  }

  const isLogins = ({ metadata }: Secret): boolean => metadata.name === LOGINS_SECRET;
  // A dial that began before the deletion may publish its login afterwards.
  secrets.onChange(({ object, current }) => (!current || isLogins(object)) && review(object));
  controller.whileLeading(() => Promise.resolve(secrets.list().filter(isLogins).forEach(review)));
}
