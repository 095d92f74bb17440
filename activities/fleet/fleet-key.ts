import { randomBytes } from 'node:crypto';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { SECRETS } from '../../domain/resource/builtin.js';
import { secretData, secretText } from '../../domain/resource/secret-data.js';

/** The key of the hashes that stand for Secrets in a status. All clusters share it, so that their values compare. */
export async function readFleetKey(api: KubeApi, namespace: string): Promise<string> {
  const metadata = { namespace, name: 'metalflow-hash-key' };
  const secret = await api.update(SECRETS, metadata, (stored) =>
    stored?.data?.key
      ? undefined
      : { metadata: stored?.metadata ?? metadata, data: secretData({ key: randomBytes(32).toString('hex') }) },
  );
  return (secret && secretText(secret, 'key')) ?? '';
}
