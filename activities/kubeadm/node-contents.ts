import type { KubeadmHost } from '../../adapters/kubeadm/kubeadm-host.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { filesAt, hashFiles, namesIn, pathOfFile } from '../../domain/kubeadm/files.js';
import { PATHS } from '../../domain/node/paths.js';
import { parseNodeRegistries, type NodeRegistries } from '../../domain/kubeadm/registries.js';
import type { Settings } from '../../domain/kubeadm/settings.js';
import { CONFIG_MAPS, SECRETS } from '../../domain/resource/builtin.js';
import { basicAuthOf, serverLoginOf } from '../../domain/resource/login-secret.js';
import { stalled } from '../../domain/resource/problem.js';
import { secretData } from '../../domain/resource/secret-data.js';
import { listSome } from '../../domain/resource/text.js';
import { readReferred } from '../referred.js';

/** A backup and a new master take at most 200 files from mounted folders, and the user's own need room too. */
const MOST_FILES = 100;
const SHORTEST_SECRET_WORD = 8;

/** What `files` and `registries` put on each node. It never enters a payload. */
export interface NodeContents {
  /** By `NAME/KEY`. */
  files: Map<string, Buffer>;
  registries: NodeRegistries;
}

export interface SpecContents extends NodeContents {
  /** What stands for them in the settings. */
  hashes: Pick<Settings, 'fileHashes' | 'logins'>;
  /** What a component must not be quoted with. */
  secretWords: string[];
}

export async function readSpecContents(api: KubeApi, namespace: string, settings: Settings): Promise<SpecContents> {
  const files = new Map<string, Buffer>();
  const secretWords: string[] = [];
  for (const [name, { configMap = '', secretName }] of Object.entries(settings.files ?? {})) {
    const field = `spec.kubeadm.files.${name}`;
    const encoded = secretName
      ? (await readReferred(api, SECRETS, { namespace, name: secretName }, field)).data
      : await readReferred(api, CONFIG_MAPS, { namespace, name: configMap }, field).then(
          ({ data = {}, binaryData }) => ({ ...secretData(data), ...binaryData }),
        );
    for (const [key, text] of Object.entries(encoded ?? {})) {
      const content = Buffer.from(text, 'base64');
      files.set(`${name}/${key}`, content);
      if (secretName) secretWords.push(...wordsOf(content));
    }
  }
  checkFiles([...files.keys()], settings);

  const registries: NodeRegistries = {};
  const logins: Record<string, string> = {};
  for (const [host, { mirrors, secretName: name }] of Object.entries(settings.registries ?? {})) {
    const secret = name && (await readReferred(api, SECRETS, { namespace, name }, `spec.kubeadm.registries.${host}`));
    const login = secret ? serverLoginOf(secret, host) : {};
    registries[host] = { mirrors, ...login };
    if (secret) logins[host] = secret.metadata.resourceVersion ?? '';
    if (login.password) secretWords.push(login.password, basicAuthOf(login));
  }
  const hashes = { fileHashes: settings.files && hashFiles(files), logins: settings.registries && logins };
  return { files, registries, hashes, secretWords };
}

export function onlyRegistries(settings: Settings): Settings {
  return { ...settings, files: undefined, config: {} };
}

function wordsOf(content: Buffer): string[] {
  return content
    .toString()
    .split(/[\s"',]+/)
    .filter(({ length }) => length >= SHORTEST_SECRET_WORD);
}

function checkFiles(files: string[], { config }: Settings): void {
  if (files.length > MOST_FILES)
    throw stalled('FilesInvalid', `spec.kubeadm.files comes to ${files.length} files. Keep to ${MOST_FILES}.`);
  const missing = namesIn(JSON.stringify(config)).find((name) => filesAt([name], files).length === 0);
  if (!missing) return;
  throw stalled(
    'FilesInvalid',
    `spec.kubeadm.config names {files}/${missing}, but the files are: ${listSome(files, 20) || 'none'}. Add that key, or correct the name.`,
  );
}

export async function readNodeRegistries({ os }: KubeadmHost): Promise<NodeRegistries> {
  return parseNodeRegistries((await os.files.read(PATHS.registries))?.toString());
}

/** The accepted contents may be gone from the ConfigMaps and Secrets, but every master has them. */
export async function readKeptContents(
  master: KubeadmHost,
  { fileHashes = {} }: Settings,
  registries?: NodeRegistries,
): Promise<NodeContents> {
  const files = new Map<string, Buffer>();
  for (const file of Object.keys(fileHashes)) {
    const content = await master.os.files.read(pathOfFile(file));
    if (content) files.set(file, content);
  }
  return { files, registries: registries ?? (await readNodeRegistries(master)) };
}
