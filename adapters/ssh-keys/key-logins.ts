import { createHash } from 'node:crypto';
import { whyCloned } from '../../domain/kubeadm/hosts/hardware.js';
import { blobOf, keyFilePaths } from '../../domain/ssh-keys/authorized-keys.js';
import type { Hop } from '../../domain/ssh/target.js';
import { runsBootImage } from '../boot-image/booted-machine.js';
import { kubeadmHostOn } from '../kubeadm/ssh-hosts.js';
import { callScript } from '../shell-scripts.js';
import type { FreshLogin } from '../ssh/dialer.js';
import type { Host } from '../ssh/host.js';
import type { SshHosts } from '../ssh/hosts.js';

const FILE_HAS_CHANGED = 75;
// A bastion's forced command may never end.
const TIMEOUT_MS = 30_000;

/** `text` is in Latin-1, which keeps every byte. */
export interface KeyFile {
  path: string;
  text: string;
}

export interface KeySession {
  /** The public half of the key that the server has let in. */
  loginKey: string | undefined;
  /** The authorized_keys files that mention one of these keys. As root, those of every account. */
  readKeyFiles(keys: string[]): Promise<KeyFile[]>;
  /** All at once, and only if the file is still as it was read. */
  replace(file: KeyFile, text: string): Promise<void>;
}

/** A rotation's only way to its hosts. Each call is a new login. The lab has simulated ones. */
export type KeyLogins = <T>(hop: Hop, order: FreshLogin, work: (session: KeySession) => Promise<T>) => Promise<T>;

export function loginsOver(ssh: SshHosts): KeyLogins {
  return (hop, order, work) => {
    if (hop.isBastion) return ssh.withBastion(hop, (host) => work(sessionOn(host, hop.user)), order);
    return ssh.withHost(hop.target, async (host) => work(await sessionOnOwnHost(host, hop)), order);
  };
}

/** A key that is changed on a copy of the disk, or in a boot image's memory, leaves the host with its old one. */
async function sessionOnOwnHost(host: Host, { target, user }: Hop): Promise<KeySession> {
  const [identification, isBootImage] = await Promise.all([kubeadmHostOn(host).node.identify(), runsBootImage(host)]);
  const cloned = whyCloned(identification, { name: target.node, address: target.address });
  if (cloned) throw host.problem('wait', 'HostCloned', cloned);
  const session = sessionOn(host, user);
  if (!isBootImage) return session;
  const message = 'it runs the boot image, which has the old key again at each start. Install its OS, or release it.';
  return { ...session, replace: () => Promise.reject(host.problem('wait', 'WaitingForHosts', message)) };
}

const script = (name: string, ...args: string[]): string =>
  callScript(new URL(`scripts/${name}.sh`, import.meta.url), ...args);
const bytesOf = (text: string): Buffer => Buffer.from(text, 'latin1');
const sumOf = (text: string): string => createHash('sha256').update(bytesOf(text)).digest('hex');

function sessionOn(host: Host, user: string): KeySession {
  return {
    loginKey: host.loginKey,

    async readKeyFiles(keys) {
      const options = { what: 'Reading authorized_keys', timeoutMs: TIMEOUT_MS };
      const paths = keyFilePaths(await host.check(script('list-accounts', user), options));
      const stdin = paths.map((path) => `${path}\n`).join('');
      const found = await host.check(script('read-key-files', keys.map(blobOf).join('\n')), { ...options, stdin });
      const files = new Map(
        [...found.matchAll(/^(\S+) (\/.*)$/gm)].map(([, content = '', path = '']) => [path, content]),
      );
      return [...files].map(([path, content]) => ({ path, text: Buffer.from(content, 'base64').toString('latin1') }));
    },

    async replace({ path, text: before }, text) {
      const result = await host.run(script('replace-key-file', path, sumOf(before), sumOf(text)), {
        stdin: bytesOf(text),
      });
      if (result.status === FILE_HAS_CHANGED)
        throw host.problem('retry', 'CommandFailed', `${path} was edited meanwhile.`);
      if (result.status !== 0) throw host.failure({ what: `Writing ${path}`, remedy: 'stall' }, result);
    },
  };
}
