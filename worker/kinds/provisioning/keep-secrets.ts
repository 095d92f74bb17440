import { keptUntil, SECRET_FINALIZER, secretsForReset } from '../../../domain/provisioning/kept-secrets.js';
import { SECRETS, type Secret } from '../../../domain/resource/builtin.js';
import { keyOf, type ObjectName } from '../../../domain/resource/object.js';
import { messageOf } from '../../../domain/resource/problem.js';
import type { WorkerContext } from '../context.js';
import { WorkQueue } from '../../controller/work-queue.js';
import type { ProvisioningCaches } from './caches.js';

/** Holds a finalizer on each SSH Secret that a reset would need. It is the leader's job, since clusters share Secrets. */
export function keepSecretsForReset(
  { api, controller, logger }: WorkerContext,
  { provisionings, secrets }: ProvisioningCaches,
): void {
  const usersOf = provisionings.index(secretsForReset);
  const secretsAt = secrets.index(({ metadata }) => [keyOf(metadata)]);
  const endOf = (secret: Secret): number => keptUntil(secret, usersOf(keyOf(secret.metadata)));

  /** Nothing if the Secret is as it should be. */
  function mended(secret: Secret): Secret | undefined {
    const { finalizers = [], deletionTimestamp } = secret.metadata;
    const isNeeded = endOf(secret) > Date.now();
    // Kubernetes takes no new finalizer on what is being deleted.
    if (isNeeded === finalizers.includes(SECRET_FINALIZER) || (isNeeded && deletionTimestamp)) return undefined;
    const wanted = isNeeded
      ? [...finalizers, SECRET_FINALIZER]
      : finalizers.filter((name) => name !== SECRET_FINALIZER);
    return { ...secret, metadata: { ...secret.metadata, finalizers: wanted } };
  }

  const queue = new WorkQueue<ObjectName>({
    async handle(_key, name) {
      if (controller.isLeading) await api.update(SECRETS, name, (stored) => stored && mended(stored));
    },
    merge: (queued) => queued,
    onError: (secret, error) => logger.warn({ secret, error: messageOf(error) }, "Cannot change a Secret's finalizer"),
    concurrency: 4,
  });

  function review(secret: Secret): void {
    if (!controller.isLeading) return;
    const key = keyOf(secret.metadata);
    const left = endOf(secret) - Date.now();
    if (mended(secret)) queue.add(key, secret.metadata);
    else if (left > 0 && left < Infinity) setTimeout(() => secretsAt(key).forEach(review), left).unref();
  }

  secrets.onChange(({ current }) => current && review(current));
  provisionings.onChange(({ current, previous }) => {
    const keys = [current, previous].flatMap((version) => (version ? secretsForReset(version) : []));
    for (const key of new Set(keys)) secretsAt(key).forEach(review);
  });
  controller.whileLeading(() => Promise.resolve(secrets.list().forEach(review)));
}
