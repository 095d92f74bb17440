import { parse, stringify, TomlError } from 'smol-toml';
import { stalled } from '../resource/problem.js';
import { listSome } from '../resource/text.js';
import { REGISTRY_FOLDER, serverOf, type NodeRegistries } from './registries.js';
import { configured } from './settings.js';

export const CONTAINERD_CONFIG = '/etc/containerd/config.toml';
export const CNI_FOLDER = '/opt/cni/bin';

const CRI = 'io.containerd.grpc.v1.cri';
const CRI_RUNTIME = 'io.containerd.cri.v1.runtime';
const CRI_IMAGES = 'io.containerd.cri.v1.images';

type Table = Record<string, unknown>;

function set(table: Table, [key = '', ...rest]: string[], value: unknown): void {
  if (rest.length === 0) table[key] = value;
  else set((table[key] ??= {}) as Table, rest, value);
}

function read(text: string): Table {
  try {
    return parse(text, { integersAsBigInt: true });
  } catch (error) {
    // The parser's message quotes the file, which may hold a registry's password.
    const where = error instanceof TomlError ? ` at line ${error.line}` : '';
    throw stalled('ContainerdConfigInvalid', `${CONTAINERD_CONFIG} is not valid TOML${where}. Mend or remove it.`);
  }
}

const write = (config: Table): string => `${stringify(config, { numbersAsFloat: true }).trimEnd()}\n`;

/** containerd's configuration with what Kubernetes needs and all else kept, or nothing if it has that already. */
export function configureContainerd(text: string, sandboxImage: string, isSystemd = true): string | undefined {
  const config = read(text);
  const before = write(config);
  if (Number(config.version ?? 1) < 2) {
    if (Object.keys(config.plugins ?? {}).some((name) => !name.includes('.'))) {
      const remedy = 'Convert it to version 2, or remove it.';
      throw stalled('ContainerdConfigInvalid', `${CONTAINERD_CONFIG} has the format of version 1. ${remedy}`);
    }
    // Every containerd from 1.6 to 2.x reads version 2.
    config.version = 2n;
  }
  // Docker's package switches the CRI off.
  if (Array.isArray(config.disabled_plugins)) {
    config.disabled_plugins = config.disabled_plugins.filter((name) => name !== 'cri' && name !== CRI);
  }

  const isSplit = Number(config.version) >= 3;
  const runtime = ['plugins', isSplit ? CRI_RUNTIME : CRI];
  const runc = [...runtime, 'containerd', 'runtimes', 'runc'];
  set(
    config,
    isSplit ? ['plugins', CRI_IMAGES, 'pinned_images', 'sandbox'] : [...runtime, 'sandbox_image'],
    sandboxImage,
  );
  set(config, [...runc, 'runtime_type'], configured(config, ...runc, 'runtime_type') ?? 'io.containerd.runc.v2');
  set(config, [...runc, 'options', 'SystemdCgroup'], isSystemd);

  // Debian builds containerd with another default. From 2.1 there is a list, and containerd refuses to have both.
  const folders = configured(config, ...runtime, 'cni', 'bin_dirs');
  if (Array.isArray(folders) && folders.length > 0) {
    if (!folders.includes(CNI_FOLDER)) folders.unshift(CNI_FOLDER);
  } else set(config, [...runtime, 'cni', 'bin_dir'], CNI_FOLDER);

  const after = write(config);
  return after === before ? undefined : after;
}

/** containerd's configuration with these logins in place of the `earlier` ones. Only it can hold a login for tokens. */
export function withRegistries(text: string, registries: NodeRegistries, earlier: NodeRegistries): string {
  const config = read(text);
  const table = ['plugins', Number(config.version) >= 3 ? CRI_IMAGES : CRI, 'registry'];
  const entries = (key: string): Record<string, Table> =>
    (configured(config, ...table, key) ?? {}) as Record<string, Table>;
  for (const [host, { password }] of Object.entries(earlier)) if (password) delete entries('configs')[serverOf(host)];
  if (Object.keys(registries).length === 0) return write(config);

  if (Object.keys(entries('mirrors')).length > 0 || Object.values(entries('configs')).some(({ tls }) => tls)) {
    throw stalled(
      'ContainerdConfigInvalid',
      `${CONTAINERD_CONFIG} has registry.mirrors or registry.configs.tls, which containerd refuses beside ${REGISTRY_FOLDER}. Move them to spec.kubeadm.registries.`,
    );
  }
  const folders = ((configured(config, ...table, 'config_path') as string | undefined) ?? '')
    .split(':')
    .filter(Boolean);
  if (!folders.includes(REGISTRY_FOLDER))
    set(config, [...table, 'config_path'], [REGISTRY_FOLDER, ...folders].join(':'));
  for (const [host, { username, password }] of Object.entries(registries))
    if (password) set(config, [...table, 'configs', serverOf(host), 'auth'], { username, password });
  return write(config);
}

/** The first setting that Kubernetes needs and the CRI plugin's table lacks. */
function lackOf(cri: unknown, isSystemd: boolean): string | undefined {
  const runtime = (configured(cri, 'containerd', 'default_runtime_name') as string | undefined) ?? 'runc';
  // A runtime that is not runc underneath has no such option.
  const isLikeRunc = configured(cri, 'containerd', 'runtimes', runtime, 'runtime_type') === 'io.containerd.runc.v2';
  for (const name of isLikeRunc ? ['runc', runtime] : ['runc']) {
    if ((configured(cri, 'containerd', 'runtimes', name, 'options', 'SystemdCgroup') === true) !== isSystemd)
      return `SystemdCgroup = ${isSystemd} for the runtime ${name}`;
  }
  const folders = [configured(cri, 'cni', 'bin_dir'), configured(cri, 'cni', 'bin_dirs')].flat();
  return folders.includes(CNI_FOLDER) ? undefined : `${CNI_FOLDER} as the folder of CNI plugins`;
}

/** What is wrong with the output of `containerd config dump`. A plugin's table in an imported file may replace ours whole. */
export function objectionToDump(dump: string, isSystemd = true): string | undefined {
  const config = read(dump);
  const lack = lackOf(configured(config, 'plugins', CRI_RUNTIME) ?? configured(config, 'plugins', CRI), isSystemd);
  if (!lack) return undefined;
  const imports = Array.isArray(config.imports)
    ? config.imports.map(String).filter((path) => path !== CONTAINERD_CONFIG)
    : [];
  const remedy = imports.length
    ? `Set it in ${CONTAINERD_CONFIG}, and move the CRI plugin's tables there from the files that it imports: ${listSome(imports)}.`
    : `Set it in ${CONTAINERD_CONFIG}.`;
  return `\`containerd config dump\` does not show ${lack}. ${remedy}`;
}
