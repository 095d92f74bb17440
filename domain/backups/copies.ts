import type { Obstacle } from '../resource/problem.js';
import type { BucketSpec } from './schema.js';

export const ENCRYPTED = '.age';

/** What an archive's file name tells. */
export interface ArchiveName {
  /** The name without its endings. Copies of one backup share it. */
  id: string;
  series: string;
  takenAt: string;
  encrypted: boolean;
}

export function parseArchiveName(name: string): ArchiveName | undefined {
  const [, id, series = '', time = '', ending] = /^(([a-z]+)-(\d{8}T\d{6}Z))\.tar\.gz(\.age)?$/.exec(name) ?? [];
  const takenAt = time.replace(/(....)(..)(..)T(..)(..)/, '$1-$2-$3T$4:$5:');
  return id ? { id, series, takenAt, encrypted: ending !== undefined } : undefined;
}

/** Those of a series that are older than its newest `keep`. Other names are none of our business. */
export function surplusArchives(names: string[], { series, keep }: { series: string; keep: number }): string[] {
  return names
    .filter((name) => parseArchiveName(name)?.series === series)
    .sort()
    .slice(0, -keep);
}

export interface BucketAddress {
  endpoint: string;
  bucket: string;
  /** Empty, or with a slash at its end. */
  prefix: string;
}

export function bucketAddressOf({ url }: BucketSpec): BucketAddress {
  const { origin, pathname } = new URL(url);
  const [bucket = '', ...folders] = pathname.split('/').filter(Boolean);
  return { endpoint: origin, bucket, prefix: folders.map((folder) => `${folder}/`).join('') };
}

/** Within the prefix. Two clusters may have had one name, but never one CA. */
export function folderOf(cluster: string, identity: string): string {
  return `${cluster}/${identity.replace('sha256:', '')}/`;
}

export interface BucketCopy extends ArchiveName {
  key: string;
  identity: string;
  size: number;
}

/** The backups among the objects under a cluster's name, the newest first. */
export function copiesAmong(objects: { key: string; size: number }[]): BucketCopy[] {
  return objects
    .flatMap(({ key, size }) => {
      const [, hash, file = ''] = /^[^/]+\/([0-9a-f]{64})\/([^/]+)$/.exec(key) ?? [];
      const name = parseArchiveName(file);
      return name ? [{ ...name, key, size, identity: `sha256:${hash}` }] : [];
    })
    .sort((a, b) => b.takenAt.localeCompare(a.takenAt));
}

export function backupsExist(cluster: string, { url }: BucketSpec, { takenAt, encrypted }: BucketCopy): Obstacle {
  const restore = `metalflow restore ${cluster} --from latest${encrypted ? ' --age-key FILE' : ''}`;
  return {
    remedy: 'retry',
    reason: 'BackupsExist',
    message:
      `${url} holds backups of a cluster named ${cluster}, the newest from ${takenAt}, so no empty cluster is made. ` +
      `To bring it back, run \`${restore}\`. To start afresh, give spec.kubeadm.backup.s3.url another prefix, or move the folder ${cluster}/ away.`,
  };
}
