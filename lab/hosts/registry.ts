import { createHash } from 'node:crypto';
import { mkdir, mkdtemp, readFile, stat, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from './command.js';
import { writeFiles, type Files } from './files.js';
import type { FileServer } from './server.js';

export const REGISTRY = 'registry.lab';

export interface Image {
  /** Each names a .tar and its .sha256, without the ending. Bottom first. */
  layers: string[];
  /** One more layer on top. */
  files?: Files;
  entrypoint?: string[];
  command?: string[];
  workingDir?: string;
}

interface Descriptor {
  mediaType: string;
  digest: string;
  size: number;
}

const OCI = 'application/vnd.oci.image';
const PATH = 'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
// Many nodes share a few cores, and with Go's default their small heaps are collected all the time.
const GOGC = 'GOGC=300';

const sha256 = (content: string | Buffer): string => createHash('sha256').update(content).digest('hex');

/** The pull side of an OCI registry is plain files and two headers, so the lab's file server is one. */
export class Registry {
  constructor(private readonly server: FileServer) {}

  /** Publishes an image under each tag, and returns the reference of the first. */
  async add(name: string, tags: string[], image: Image): Promise<string> {
    const folder = join(this.server.folder, 'v2', name);
    for (const part of ['blobs', 'manifests']) await mkdir(join(folder, part), { recursive: true });
    const paths = image.files ? [...image.layers, await packLayer(folder, image.files)] : image.layers;
    const layers = await Promise.all(paths.map((path) => linkLayer(folder, path)));

    const config = JSON.stringify({
      os: 'linux',
      architecture: process.arch === 'x64' ? 'amd64' : process.arch,
      config: { Env: [PATH, GOGC], Entrypoint: image.entrypoint, Cmd: image.command, WorkingDir: image.workingDir },
      rootfs: { type: 'layers', diff_ids: layers.map((layer) => layer.digest) },
    });
    const configBlob = describe('config.v1+json', config);
    await writeFile(join(folder, 'blobs', configBlob.digest), config);

    const manifest = JSON.stringify({
      schemaVersion: 2,
      mediaType: `${OCI}.manifest.v1+json`,
      config: configBlob,
      layers,
    });
    const { mediaType, digest } = describe('manifest.v1+json', manifest);
    for (const reference of [...tags, digest]) {
      await writeFile(join(folder, 'manifests', reference), manifest);
      const headers = { 'Content-Type': mediaType, 'Docker-Content-Digest': digest };
      this.server.headers.set(`/v2/${name}/manifests/${reference}`, headers);
    }
    return `${REGISTRY}/${name}:${tags[0]}`;
  }
}

function describe(type: string, content: string): Descriptor {
  return { mediaType: `${OCI}.${type}`, digest: `sha256:${sha256(content)}`, size: Buffer.byteLength(content) };
}

async function packLayer(folder: string, files: Files): Promise<string> {
  const layer = join(await mkdtemp(join(folder, 'layer-')), 'files');
  await writeFiles(layer, files);
  await run(['tar', '--create', '--file', `${layer}.tar`, '--directory', layer, '.']);
  await writeFile(`${layer}.sha256`, sha256(await readFile(`${layer}.tar`)));
  return layer;
}

async function linkLayer(folder: string, layer: string): Promise<Descriptor> {
  const digest = `sha256:${(await readFile(`${layer}.sha256`, 'utf8')).trim()}`;
  await symlink(`${layer}.tar`, join(folder, 'blobs', digest)).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EEXIST') throw error;
  });
  return { mediaType: `${OCI}.layer.v1.tar`, digest, size: (await stat(`${layer}.tar`)).size };
}
