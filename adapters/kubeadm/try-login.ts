import { proxyEnvironment, type ProxySettings } from '../../domain/network/proxy.js';
import { basicAuthOf, type ServerLogin } from '../../domain/resource/login-secret.js';
import { callScript } from '../shell-scripts.js';
import type { Host } from '../ssh/host.js';
import type { LoginTrial } from './kubeadm-host.js';

const SCRIPT = new URL('scripts/ask-registry.sh', import.meta.url);

/** Logs in as containerd would: at the registry itself, or at the token service that it names. */
export async function tryLogin(
  host: Host,
  origin: string,
  login: ServerLogin,
  proxy?: ProxySettings,
): Promise<LoginTrial> {
  const { ca = '', cert = '', key = '' } = login;
  const ask = async (url: string, header = ''): Promise<LoginTrial & { headers: string }> => {
    const {
      status,
      stdout: headers,
      stderr,
    } = await host.run(callScript(SCRIPT, url, header, ca, cert, key), { env: proxyEnvironment(proxy) });
    // A proxy's answer to CONNECT comes first.
    const code = Number([...headers.matchAll(/^HTTP\S* (\d+)/gm)].at(-1)?.[1]);
    if (status !== 0) return { headers, silence: `${host.redact(stderr.split('\n')[0] ?? '')}.` };
    if (code === 401 || code === 403) return { headers, isRefused: true };
    return { headers, silence: code === 429 || code >= 500 ? `it answers ${code}.` : undefined };
  };

  const api = `${origin}/v2/`;
  const anonymous = await ask(api);
  if (!anonymous.isRefused) return { silence: anonymous.silence };
  const challenge = /^www-authenticate: *bearer (.*)/im.exec(anonymous.headers)?.[1] ?? '';
  const [realm, service = ''] = ['realm', 'service'].map(
    (name) => new RegExp(`${name}="([^"]*)"`).exec(challenge)?.[1],
  );
  const isSafe = realm?.startsWith('https://') || realm?.startsWith(`${origin}/`);
  if (realm && !isSafe) return { silence: 'its token service does not use HTTPS.' };
  const url = realm ? `${realm}${realm.includes('?') ? '&' : '?'}service=${encodeURIComponent(service)}` : api;
  const { isRefused, silence } = await ask(url, `Authorization: Basic ${basicAuthOf(login)}`);
  return { isRefused, silence };
}
