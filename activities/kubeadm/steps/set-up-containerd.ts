import type { KubeadmHost } from '../../../adapters/kubeadm/kubeadm-host.js';
import {
  configureContainerd,
  CONTAINERD_CONFIG,
  objectionToDump,
  withRegistries,
} from '../../../domain/kubeadm/containerd.js';
import { containerdFault } from '../../../domain/kubeadm/hosts/host-checks.js';
import { PATHS, PROXY_DROP_IN } from '../../../domain/node/paths.js';
import { usesSystemdCgroups } from '../../../domain/kubeadm/settings.js';
import type { ProxySettings } from '../../../domain/network/proxy.js';
import { digestOf } from '../../../domain/resource/names.js';
import { Problem } from '../../../domain/resource/problem.js';
import { readProxy } from '../inputs.js';
import { readNodeRegistries } from '../node-contents.js';
import type { StepScope } from '../step-scope.js';
import { registryChangeOn, writeRegistries, type RegistryChange } from './set-up-registries.js';

export const CONTAINERD_FILES = [CONTAINERD_CONFIG, PATHS.containerd, PATHS.proxy, PROXY_DROP_IN];

/** `config` is kubeadm's, which names the sandbox image. A restart of containerd leaves its containers running. */
export async function setUpContainerd(scope: StepScope, host: KubeadmHost, config: string): Promise<void> {
  const { files, services } = host.os;
  const version = await host.node.containerdVersion();
  const fault = version && containerdFault(scope.settings.containerd?.version ?? version, scope.version);
  if (fault) throw host.problem('stall', 'HostUnfit', `${fault}.`);

  const sandbox = await sandboxImageOf(host, config);
  const text = await writeConfig(host, await registryChangeOn(scope, host), (before) =>
    configureContainerd(before, sandbox, usesSystemdCgroups(scope.settings)),
  );
  const proxy = await setUpProxy(scope, host);

  // Noted after the restart, so that an attempt that dies before it is made up for.
  const digest = `${digestOf([text, proxy])}\n`;
  if ((await files.read(PATHS.containerd))?.toString() !== digest) {
    await services.restart('containerd');
    await files.write(PATHS.containerd, digest);
  }
  await services.enable('containerd');
}

export async function sandboxImageOf({ kubeadm }: KubeadmHost, config: string): Promise<string> {
  return (await kubeadm.listImages(config)).find((image) => image.includes('/pause:')) ?? '';
}

export async function confirmContainerd({ settings }: StepScope, host: KubeadmHost): Promise<void> {
  const error = await host.node.criError();
  const objection = error
    ? `containerd runs without its CRI plugin: "${error}". Mend ${CONTAINERD_CONFIG}, or a file that it imports.`
    : objectionToDump(await host.node.containerdConfig(), usesSystemdCgroups(settings));
  if (!objection) return;
  // So that the next attempt restarts it, with what the user has mended.
  await host.os.files.remove([PATHS.containerd]);
  throw host.problem('stall', 'ContainerdConfigInvalid', objection);
}

/** For a host that leaves its cluster. The running containerd would go on pulling with the logins. */
export async function dropRegistries(host: KubeadmHost): Promise<void> {
  const earlier = await readNodeRegistries(host);
  if (Object.keys(earlier).length === 0) return;
  await writeConfig(host, { wanted: {}, earlier }, () => undefined);
  if (await host.os.services.isRunning('containerd')) await host.os.services.restart('containerd');
}

/** `edit` gives nothing if it has nothing to change. */
async function writeConfig(
  host: KubeadmHost,
  registries: RegistryChange,
  edit: (text: string) => string | undefined,
): Promise<string> {
  const { files } = host.os;
  const { wanted, earlier } = registries;
  const before = (await files.read(CONTAINERD_CONFIG))?.toString();
  let after: string;
  try {
    after = edit(before ?? '') ?? before ?? '';
    if (Object.keys({ ...wanted, ...earlier }).length > 0) after = withRegistries(after, wanted, earlier);
  } catch (error) {
    throw error instanceof Problem ? host.problem(error.remedy, error.reason, error.message) : error;
  }
  if (after !== before) {
    // Comments do not survive the merge.
    const original = `${CONTAINERD_CONFIG}.before-metalflow`;
    // A file that has a login of ours is no original, and its copy would outlast the login.
    const isTheirs = before !== undefined && Object.keys(earlier).length === 0;
    if (isTheirs && !(await files.read(original))) await files.write(original, before, { mode: 0o600 });
    const hasLogin = Object.values(wanted).some(({ password }) => password);
    await files.write(CONTAINERD_CONFIG, after, hasLogin ? { mode: 0o600 } : {});
  }
  await writeRegistries(host, registries);
  return after;
}

/** Gives what containerd is to start with. A member keeps its proxy while the Secret's is one that is held back. */
async function setUpProxy(scope: StepScope, host: KubeadmHost): Promise<ProxySettings | string | undefined> {
  const { files } = host.os;
  const proxy = await readProxy(scope.api, scope.revision.namespace, scope.settings);
  const isHeld = scope.source === 'accepted' && proxy?.digest !== scope.proxyState?.digest;
  if (isHeld && (await files.read(PATHS.member))) return (await files.read(PATHS.proxy))?.toString();
  await writeProxy(scope, host, proxy?.settings);
  return proxy?.settings;
}

async function writeProxy(
  { settings }: StepScope,
  { os: { files } }: KubeadmHost,
  proxy: ProxySettings | undefined,
): Promise<void> {
  if (!proxy) return files.remove([PROXY_DROP_IN, PATHS.proxy]);
  const direct = [proxy.NO_PROXY, 'localhost', '127.0.0.1', settings.podSubnet, settings.serviceSubnet];
  const variables = Object.entries({ ...proxy, NO_PROXY: direct.filter(Boolean).join(',') });
  // A unit's own variables are there for every user to read.
  await files.write(PATHS.proxy, variables.map(([name, value]) => `${name}='${value}'\n`).join(''), { mode: 0o600 });
  await files.write(PROXY_DROP_IN, `[Service]\nEnvironmentFile=${PATHS.proxy}\n`);
}
