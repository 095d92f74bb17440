import { randomBytes } from 'node:crypto';
import { mapConcurrently } from '../../../adapters/concurrently.js';
import type { PlacedFile } from '../../../adapters/kubeadm/kubeadm-host.js';
import { unlessMissing } from '../../../adapters/kubernetes/api-error.js';
import {
  ENCRYPTION_CONFIG,
  encryptionConfigOf,
  keyFileOf,
  REWRITTEN,
  type Encryption,
} from '../../../domain/features/encryption/stages.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { CONFIG_MAPS, SECRETS } from '../../../domain/resource/builtin.js';
import { withCluster } from '../cluster-access.js';
import { throughGate } from '../gate/node-gate.js';
import { withMember } from '../node-access.js';
import type { StepScope } from '../step-scope.js';

const SECRETS_AT_ONCE = 8;

const newKey = (): string => randomBytes(32).toString('base64');

/** For `kubeadm init`, whose command places them only on a host that is no member yet. */
export function firstKeyFiles(encryption: Encryption): PlacedFile[] {
  const secrets = Object.fromEntries(encryption.keys.map((name) => [name, newKey()]));
  return [
    ...Object.entries(secrets).map(([name, secret]) => [keyFileOf(name), secret] as const),
    [ENCRYPTION_CONFIG, encryptionConfigOf(encryption, secrets)] as const,
  ].map(([path, text]) => ({ path, content: Buffer.from(text), replaces: true }));
}

/** A key that any master has may be in use, so a new one is made only if none has. */
export async function shareKey(scope: StepScope, masters: ClusterNode[], name: string): Promise<void> {
  const path = keyFileOf(name);
  const found = await mapConcurrently(1, masters, (node) =>
    withMember(scope, node, ({ host }) => host.os.files.read(path)),
  );
  let key = found.find(Boolean)?.toString() ?? newKey();
  for (const [index, node] of masters.entries()) {
    await withMember(scope, node, async ({ host }) => {
      // Of two attempts that run side by side, the first master decides whose key it is.
      if (index === 0) key = await host.node.createOnce(path, key);
      else await host.os.files.write(path, key, { mode: 0o600 });
    });
  }
}

/** The API server stores an unchanged Secret again if, and only if, it was written with another key. */
export function rewriteSecrets(scope: StepScope): Promise<void> {
  return withCluster(scope, async ({ cluster }) => {
    await mapConcurrently(
      SECRETS_AT_ONCE,
      await cluster.list(SECRETS, { metadataOnly: true }),
      async ({ metadata }) => {
        await unlessMissing(cluster.patch(SECRETS, metadata, {}));
      },
    );
  });
}

/** Earlier revisions and freed pages would carry readable Secrets into every snapshot. */
export async function purgeEtcd(scope: StepScope, masters: ClusterNode[], key: string): Promise<void> {
  for (const node of masters) {
    await throughGate(scope, node, {
      isRecovery: false,
      async act({ host }) {
        await host.etcd.purge();
        return undefined;
      },
    });
  }
  await withCluster(scope, ({ cluster }) => cluster.apply(CONFIG_MAPS, { metadata: REWRITTEN, data: { key } }));
}
