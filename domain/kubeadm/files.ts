import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { z } from '../resource/zod.js';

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

export function hashFiles(contents: Map<string, Buffer>): FileHashes {
  const all = [...contents.keys()];
  const entries = [...contents].map(([file, content]) => {
    const text = content.toString();
    const words = new Set(text.split(/[^-\w.]+/));
    const siblings = filesAt([posix.dirname(file)], all).filter((other) => words.has(posix.basename(other)));
    const names = filesAt([...namesIn(text), ...siblings], all).filter((other) => other !== file);
    const sha256 = createHash('sha256').update(content).digest('hex');
    return [file, { sha256, ...(names.length > 0 && { names }) }] as const;
  });
  return Object.fromEntries(entries);
}

/** The files that these settings name, at first or second hand, each with the start of its hash. */
export function filesNamedBy(settings: unknown, hashes: FileHashes = {}): Record<string, string> {
  const named = new Set(filesAt(namesIn(JSON.stringify(settings ?? null)), Object.keys(hashes)));
  for (const file of named) for (const other of hashes[file]?.names ?? []) named.add(other);
  return Object.fromEntries([...named].sort().map((file) => [file, hashes[file]?.sha256.slice(0, 12) ?? '']));
}

/** What a node has in the folder. */
export interface LiveFiles {
  /** The SHA-256 of each. */
  present: Record<string, string>;
  /** What its static pods and its kubelet's settings name. */
  inUse: string[];
}

export function fileDrift(
  { present, inUse }: LiveFiles,
  wanted: FileHashes = {},
): Record<'outdated' | 'dropped', string[]> {
  const surplus = Object.keys(present).filter((file) => !wanted[file]);
  const used = filesAt(inUse, surplus);
  return {
    outdated: Object.keys(wanted).filter((file) => present[file] !== wanted[file]?.sha256),
    dropped: surplus.filter((file) => !used.includes(file)),
  };
}
