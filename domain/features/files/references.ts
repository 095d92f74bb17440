import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { configured } from '../../resource/documents.js';
import { z } from '../../resource/zod.js';
import { patchesFolderOf, type WithConfig } from '../kubeadm-config/config.js';

/** What `{files}` stands for. */
export const FILES_FOLDER = '/etc/metalflow/files';

export const fileHashes = z.record(
  z.string(),
  z.object({
    sha256: z.string(),
    /** The other files that its text names, as a kubeconfig names its CA. */
    names: z.array(z.string()).optional(),
  }),
);

/** By `NAME/KEY`, as are all files here. */
export type FileHashes = z.output<typeof fileHashes>;

export const pathOfFile = (file: string): string => `${FILES_FOLDER}/${file}`;

export function withFilesFolder<T>(config: T): T {
  return JSON.parse(JSON.stringify(config).replaceAll('{files}', FILES_FOLDER)) as T;
}

/** The files and folders that a text names. The whole folder, as in a mount, names none. */
export function namesIn(text: string): string[] {
  const names = text.replaceAll('{files}', FILES_FOLDER).matchAll(/\/etc\/metalflow\/files\/([-\w.]+(?:\/[-\w.]+)?)/g);
  return [...new Set([...names].map(([, name = '']) => name))];
}

export function filesAt(names: string[], files: string[]): string[] {
  return files.filter((file) => names.includes(file) || names.includes(posix.dirname(file)));
}

export const sha256Of = (content: Buffer): string => createHash('sha256').update(content).digest('hex');

export function hashFiles(contents: Map<string, Buffer>): FileHashes {
  const all = [...contents.keys()];
  const entries = [...contents].map(([file, content]) => {
    const text = content.toString();
    const words = new Set(text.split(/[^-\w.]+/));
    const siblings = filesAt([posix.dirname(file)], all).filter((other) => words.has(posix.basename(other)));
    const names = filesAt([...namesIn(text), ...siblings], all).filter((other) => other !== file);
    return [file, { sha256: sha256Of(content), ...(names.length > 0 && { names }) }] as const;
  });
  return Object.fromEntries(entries);
}

/** The files that these settings name, at first or second hand, each with the start of its hash. */
export function filesNamedBy(settings: unknown, hashes: FileHashes = {}): Record<string, string> {
  const named = new Set(filesAt(namesIn(JSON.stringify(settings ?? null)), Object.keys(hashes)));
  for (const file of named) for (const other of hashes[file]?.names ?? []) named.add(other);
  return Object.fromEntries([...named].sort().map((file) => [file, hashes[file]?.sha256.slice(0, 12) ?? '']));
}

export type WithFiles = WithConfig & { fileHashes?: FileHashes };

/** The folders of kubeadm's patches, which both the kubelet's and the control plane's files are made with. */
export function patchesOf(settings: WithConfig): object {
  const [init, join] = [true, false].map((ranInit) => {
    const folder = patchesFolderOf(settings, ranInit);
    return { patches: typeof folder === 'string' ? withFilesFolder(folder) : undefined };
  });
  return { InitConfiguration: init, JoinConfiguration: join };
}

export function kubeletSettingsOf({ config }: WithConfig): unknown[] {
  const flags = [config.InitConfiguration, config.JoinConfiguration].map((item) =>
    configured(item, 'nodeRegistration'),
  );
  return [config.KubeletConfiguration, ...flags];
}

/** The settings in which a component may name files. */
export function sourcesOf(component: 'kubelet' | 'controlPlane', settings: WithConfig): unknown[] {
  const own = component === 'kubelet' ? kubeletSettingsOf(settings) : settings.config.ClusterConfiguration;
  return [own, patchesOf(settings)];
}

/** Those of `spec.kubeadm.files` that a component is made from. */
export function filesOf(component: 'kubelet' | 'controlPlane', settings: WithFiles): Record<string, string> {
  return filesNamedBy(sourcesOf(component, settings), settings.fileHashes);
}
