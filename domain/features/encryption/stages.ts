import { stringify } from 'yaml';
import { z } from '../../resource/zod.js';
import { PKI } from '../../node/paths.js';

export const ENCRYPTION_FLAG = 'encryption-provider-config';
/** Among the certificates, since every API server has those mounted, and a reset wipes them. */
export const ENCRYPTION_FOLDER = `${PKI}/encryption`;
export const ENCRYPTION_CONFIG = `${ENCRYPTION_FOLDER}/config.yaml`;

/** In the cluster: the key that every Secret was last written with. It goes back in time with a restore. */
export const REWRITTEN = { namespace: 'kube-system', name: 'metalflow-encryption' };

export const encryption = z.object({
  /** The names of the keys that the API servers can read with, oldest first. None is ever dropped. */
  keys: z.array(z.string()),
  /** The one that they write with. With none, they write plain text. */
  writes: z.string().optional(),
  /** The `rotate-key` request that the newest key was made under. */
  request: z.string().optional(),
});

export type Encryption = z.output<typeof encryption>;

export const keyFileOf = (name: string): string => `${ENCRYPTION_FOLDER}/${name}`;

export function firstEncryption(request?: string): Encryption {
  return { keys: ['key-1'], writes: 'key-1', request };
}

/** The stage after one that every master has reached: all learn to read with a key before any writes with it. */
export function nextStage(present: Encryption | undefined, request?: string, rewrittenWith?: string): Encryption {
  if (!present) return { keys: ['key-1'], request };
  const { keys, writes } = present;
  if (writes !== keys.at(-1)) return { ...present, writes: keys.at(-1) };
  const rotates = request !== undefined && request !== present.request && rewrittenWith === writes;
  return rotates ? { keys: [...keys, `key-${keys.length + 1}`], writes, request } : present;
}

/** `secrets` has each key in base64, by its name. The API server writes with the first that is listed. */
export function encryptionConfigOf({ keys, writes }: Encryption, secrets: Record<string, string>): string {
  const names = [...keys.filter((name) => name === writes), ...keys.filter((name) => name !== writes)];
  const providers = [{ secretbox: { keys: names.map((name) => ({ name, secret: secrets[name] })) } }, { identity: {} }];
  return stringify({
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'EncryptionConfiguration',
    resources: [{ resources: ['secrets'], providers: writes ? providers : providers.toReversed() }],
  });
}
