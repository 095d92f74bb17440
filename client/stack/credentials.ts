import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createAuthority, type Identity, issueServerCertificate } from './certificates.js';
import { writePrivateFile } from './private-file.js';

export interface Credentials {
  /** Signed the API server's certificate, and may sign clients'. */
  authority: Identity;
  /** The administrator's bearer token. */
  token: string;
}

/** All files appear at once, so a kill halfway leaves nothing that a later start would trust. */
async function createCredentials(folder: string): Promise<void> {
  const authority = await createAuthority('metalflow-stack');
  const server = await issueServerCertificate(authority, ['127.0.0.1', 'localhost']);
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const files = {
    'ca.crt': authority.cert,
    'ca.key': authority.key,
    'server.crt': server.cert,
    'server.key': server.key,
    'service-accounts.key': privateKey.export({ type: 'sec1', format: 'pem' }),
    'tokens.csv': `${randomBytes(32).toString('hex')},admin,admin,system:masters\n`,
  };
  const draft = `${folder}.new`;
  await rm(draft, { recursive: true, force: true });
  await mkdir(draft, { mode: 0o700 });
  for (const [name, content] of Object.entries(files)) await writeFile(join(draft, name), content, { mode: 0o600 });
  await rename(draft, folder);
}

export async function loadCredentials(folder: string): Promise<Credentials> {
  if (!existsSync(folder)) await createCredentials(folder);
  const read = (name: string): Promise<string> => readFile(join(folder, name), 'utf8');
  const [token = ''] = (await read('tokens.csv')).split(',');
  return { authority: { cert: await read('ca.crt'), key: await read('ca.key') }, token };
}

/** Writes a kubeconfig for the stack's API server. `user` is the `users[].user` entry, such as `{ token }`. */
export async function writeKubeconfig(
  path: string,
  { url, ca }: { url: string; ca: string },
  user: object,
): Promise<void> {
  const name = 'metalflow';
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster: { server: url, 'certificate-authority-data': Buffer.from(ca).toString('base64') } }],
    users: [{ name, user }],
  };
  await writePrivateFile(path, `${JSON.stringify(kubeconfig, undefined, 2)}\n`);
}
