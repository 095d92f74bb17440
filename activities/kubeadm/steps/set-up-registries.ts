import { isDeepStrictEqual } from 'node:util';
import type { KubeadmHost } from '../../../adapters/kubeadm/kubeadm-host.js';
import { PATHS } from '../../../domain/node/paths.js';
import { hostsFileOf, loginRefusal, originOf, OUR_HEADING, registryFiles } from '../../../domain/kubeadm/registries.js';
import type { NodeRegistries, Registry } from '../../../domain/kubeadm/registries.js';
import { readProxy } from '../inputs.js';
import { readNodeRegistries } from '../node-contents.js';
import type { StepScope } from '../step-scope.js';

export interface RegistryChange {
  wanted: NodeRegistries;
  earlier: NodeRegistries;
}

const originalOf = (host: string): string => `${hostsFileOf(host)}.before-metalflow`;

export async function registryChangeOn(scope: StepScope, host: KubeadmHost): Promise<RegistryChange> {
  const wanted = scope.settings.registries ? (await scope.readContents()).registries : {};
  return { wanted, earlier: await readNodeRegistries(host) };
}

export function registryPaths({ wanted, earlier }: RegistryChange): string[] {
  const hosts = Object.keys({ ...wanted, ...earlier });
  return [...registryFiles(wanted, earlier).keys(), ...hosts.map(originalOf), PATHS.registries];
}

/** Tries each new login from the node. Gives the words for one that its registry refuses. */
export async function refusedLogin(scope: StepScope, host: KubeadmHost): Promise<string | undefined> {
  const { wanted, earlier } = await registryChangeOn(scope, host);
  const loginOf = ({ username, password, ca, cert, key }: Registry = {}): unknown[] => [
    username,
    password,
    ca,
    cert,
    key,
  ];
  for (const [name, registry] of Object.entries(wanted)) {
    if (!registry.password || isDeepStrictEqual(loginOf(registry), loginOf(earlier[name]))) continue;
    const proxy = (await readProxy(scope.api, scope.revision.namespace, scope.settings))?.settings;
    const { isRefused, silence } = await host.node.tryLogin(originOf(name, wanted), registry, proxy);
    if (isRefused) return loginRefusal(name, scope.settings.registries?.[name]?.secretName);
    // A site with a mirror may have no way to the registry at all, and a first login puts nothing at risk.
    if (!silence || registry.mirrors?.length || !earlier[name]?.password) continue;
    throw host.problem(
      'retry',
      'RegistryUnreachable',
      `the new login for ${name} cannot be tried, so the earlier one stays: ${silence} Check the Secret's ca.crt, and the way from the node to the registry.`,
    );
  }
  return undefined;
}

/** Comes after containerd's own file, since `registries.json` is how the next attempt knows which logins there are ours. */
export async function writeRegistries(
  { os: { files } }: KubeadmHost,
  { wanted, earlier }: RegistryChange,
): Promise<void> {
  const texts = registryFiles(wanted, earlier);
  if (texts.size === 0) return;
  for (const host of Object.keys({ ...wanted, ...earlier })) {
    const present = (await files.read(hostsFileOf(host)))?.toString();
    const isTheirs = present !== undefined && !present.startsWith(OUR_HEADING);
    if (wanted[host] && isTheirs) await files.write(originalOf(host), present, { mode: 0o600 });
    if (!wanted[host])
      texts.set(hostsFileOf(host), isTheirs ? present : (await files.read(originalOf(host)))?.toString());
  }
  for (const [path, text] of texts) if (text) await files.write(path, text, { mode: 0o600 });
  const dropped = Object.keys(earlier).filter((host) => !wanted[host]);
  await files.remove([...[...texts].flatMap(([path, text]) => (text ? [] : path)), ...dropped.map(originalOf)]);
  if (Object.keys(wanted).length === 0) await files.remove([PATHS.registries]);
  else await files.write(PATHS.registries, JSON.stringify(wanted), { mode: 0o600 });
}
