import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import type { User } from '@kubernetes/client-node';
import { decodeLossily } from '../../domain/manifests/encoding.js';
import { parseYaml } from '../../domain/manifests/yaml.js';
import { KubeConfig } from './client-library.js';
import { ExecAuthenticator, withOwnExec } from './exec-plugin.js';

/** Long enough for a login in a browser. */
const PLUGIN_LIMIT_MS = 60_000;

export interface KubeconfigOptions {
  /** One file. The default is `KUBECONFIG`, then `~/.kube/config`, then the pod's service account. */
  kubeconfig?: string;
  context?: string;
}

export function loadKubeconfig(
  { kubeconfig, context }: KubeconfigOptions = {},
  pluginLimitMs = PLUGIN_LIMIT_MS,
): KubeConfig {
  const named = kubeconfig ? [kubeconfig] : (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  const files = (named.length ? named : [join(homedir(), '.kube', 'config')]).filter((file) => existsSync(file));
  const parts = files.flatMap((file) => readFile(file) ?? []);
  const config = new KubeConfig();
  config.addAuthenticator(new ExecAuthenticator(pluginLimitMs));
  if (parts.length) merge(config, parts);
  else if (named.length)
    throw new Error(`The kubeconfig ${named.join(delimiter)} ${files.length ? 'is empty' : 'does not exist'}.`);
  else if (process.env.KUBERNETES_SERVICE_HOST) config.loadFromCluster();
  else
    throw new Error('Found no kubeconfig. Set KUBECONFIG, or run `metalflow up` for a management stack of your own.');

  if (context) config.setCurrentContext(context);
  if (!config.getCurrentCluster()) {
    const known = config.getContexts().map(({ name }) => name);
    throw new Error(
      `The kubeconfig has no context "${config.getCurrentContext() ?? ''}" that leads to a server. Pass --context with one of: ${known.join(', ')}.`,
    );
  }
  return config;
}

/** As in kubectl, the first file to define a name wins. The library would refuse the repeat. */
function merge(config: KubeConfig, parts: KubeConfig[]): void {
  config.loadFromOptions({
    clusters: parts.flatMap((part) => part.getClusters()),
    users: parts.flatMap((part) => part.getUsers().map(withOwnExec)),
    contexts: parts.flatMap((part) => part.getContexts()),
    currentContext: parts.map((part) => part.getCurrentContext()).find(Boolean),
  });
}

/** As in kubectl, an empty file is no fault, and nor is an unfinished entry until it is used. */
function readFile(file: string): KubeConfig | undefined {
  const part = new KubeConfig();
  try {
    const text = decodeLossily(readFileSync(file));
    const written = parseYaml(text) as { users?: { name?: string; user?: { tokenFile?: string } }[] } | null;
    if (written === null) return undefined;
    part.loadFromString(text, { onInvalidEntry: 'filter' });
    part.makePathsAbsolute(dirname(file));
    // The library drops users with no name, and may read a name such as `no` differently.
    const named = written.users?.filter(({ name }) => (name ?? '') !== '');
    part.users = part.getUsers().map((user, index) => withTokenFile(user, file, named?.[index]?.user?.tokenFile));
  } catch {
    // The parser's own message quotes the lines around the fault, which may hold a credential.
    throw new Error(`${file} is not a valid kubeconfig. \`kubectl config view\` shows what is wrong with it.`);
  }
  return part;
}

/** The library ignores kubectl's `tokenFile`, but its provider for pods reads a token file again as it rotates. */
function withTokenFile(user: User, file: string, tokenFile: string | undefined): User {
  if (!tokenFile) return user;
  const authProvider = { name: 'tokenFile', config: { tokenFile: resolve(dirname(file), tokenFile) } };
  return { ...user, token: undefined, authProvider };
}

export function parseKubeconfig(text: string): KubeConfig {
  const config = new KubeConfig();
  config.loadFromString(text);
  return config;
}

export function namespaceOf(config: KubeConfig): string {
  return config.getContextObject(config.getCurrentContext())?.namespace ?? 'default';
}
