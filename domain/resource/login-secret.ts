import { createPrivateKey, X509Certificate } from 'node:crypto';
import type { Secret } from './builtin.js';
import { parseJson } from './json.js';
import { keyOf } from './object.js';
import { stalled, type Problem } from './problem.js';
import { listSome } from './text.js';
import { z } from './zod.js';

/** What a server of images, charts or backups is dialled with. The last three are PEM. */
export interface ServerLogin {
  username?: string;
  password?: string;
  ca?: string;
  cert?: string;
  key?: string;
}

const DOCKER_CONFIG = '.dockerconfigjson';
const dockerConfig = z.object({
  auths: z.record(z.string(), z.object({ username: z.string(), password: z.string(), auth: z.string() }).partial()),
});

export function invalidSecret({ metadata }: Secret, fault: string): Problem {
  return stalled('SecretInvalid', `The Secret ${keyOf(metadata)} ${fault}`);
}

/** A key's text, without what an editor or `echo` adds at its ends. */
export function secretValue({ data }: Secret, key: string): string | undefined {
  const text = new TextDecoder().decode(Buffer.from(data?.[key] ?? '', 'base64'));
  if (text.includes('\0')) throw stalled('SecretInvalid', `The key ${key} of a Secret is not UTF-8. Save it as UTF-8.`);
  return text.replaceAll('\r\n', '\n').trim() || undefined;
}

export function basicAuthOf({ username = '', password = '' }: ServerLogin): string {
  return Buffer.from(`${username}:${password}`).toString('base64');
}

export function tlsOf(secret: Secret): Pick<ServerLogin, 'ca' | 'cert' | 'key'> {
  const pem = (name: string, parse: (text: string) => unknown): string | undefined => {
    const text = secretValue(secret, name);
    try {
      return text && (parse(text), `${text}\n`);
    } catch {
      throw invalidSecret(secret, `has a ${name} that cannot be read. It must be PEM, with no passphrase.`);
    }
  };
  const certificate = (text: string): unknown => new X509Certificate(text);
  const tls = {
    ca: pem('ca.crt', certificate),
    cert: pem('tls.crt', certificate),
    key: pem('tls.key', createPrivateKey),
  };
  if (!tls.cert !== !tls.key) throw invalidSecret(secret, 'needs both tls.crt and tls.key, or neither.');
  return tls;
}

export function serverLoginOf(secret: Secret, host: string): ServerLogin {
  const { username, password } = secret.data?.[DOCKER_CONFIG]
    ? dockerLoginOf(secret, host)
    : { username: secretValue(secret, 'username'), password: secretValue(secret, 'password') };
  if (!username !== !password) throw invalidSecret(secret, `needs both a username and a password for ${host}.`);
  const login = { username, password, ...tlsOf(secret) };
  if (Object.values(login).some(Boolean)) return login;
  throw invalidSecret(secret, `needs ${DOCKER_CONFIG}, or username and password, or ca.crt, or tls.crt and tls.key.`);
}

function dockerLoginOf(secret: Secret, host: string): ServerLogin {
  const auths = parseJson(dockerConfig, secretValue(secret, DOCKER_CONFIG) ?? '')?.auths;
  if (!auths) throw invalidSecret(secret, `has a ${DOCKER_CONFIG} that is not JSON with "auths".`);
  // `docker login` writes Docker Hub as https://index.docker.io/v1/.
  const hostOf = (server: string): string =>
    server.replace(/^https?:\/\/|\/.*/g, '').replace(/^(index|registry-1)\.(?=docker\.io$)/, '');
  const [, entry] = Object.entries(auths).find(([server]) => hostOf(server) === hostOf(host)) ?? [];
  const [, username = entry?.username, password = entry?.password] =
    /^([^:]*):([^]*?)\n?$/.exec(Buffer.from(entry?.auth ?? '', 'base64').toString()) ?? [];
  if (password) return { username, password };
  const servers = listSome(Object.keys(auths).map(hostOf)) || 'none';
  throw invalidSecret(
    secret,
    `has no password for ${host}. Its servers are: ${servers}. Make it with \`kubectl create secret docker-registry --docker-server=${host}\`.`,
  );
}
