import { rootCertificates } from 'node:tls';
import { basicAuthOf, type ServerLogin } from '../domain/resource/login-secret.js';
import { messageOf } from '../domain/resource/problem.js';

const LARGEST_FILE = 20 * 2 ** 20;
const TIMEOUT_MS = 120_000;

/** A small file from the web, through this process's proxy. A redirect to another server does not get the login. */
export async function fetchFile(url: string, login: ServerLogin = {}): Promise<Buffer> {
  const { EnvHttpProxyAgent, fetch } = await import('undici');
  const tls = { ca: login.ca ? [...rootCertificates, login.ca] : undefined, cert: login.cert, key: login.key };
  const dispatcher = new EnvHttpProxyAgent({ connect: tls, requestTls: tls, maxResponseSize: LARGEST_FILE });
  const headers: Record<string, string> = login.password ? { authorization: `Basic ${basicAuthOf(login)}` } : {};
  try {
    const response = await fetch(url, { dispatcher, headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) throw new Error(`${response.status} ${response.statusText}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (error) {
    throw new Error(`Cannot fetch ${url}: ${messageOf((error as Error).cause ?? error)}`, { cause: error });
  } finally {
    await dispatcher.destroy();
  }
}
