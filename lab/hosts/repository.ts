import { createHash } from 'node:crypto';
import { mkdir, mkdtemp, readdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from './command.js';
import { writeFiles, type Files } from './files.js';
import type { SigningKey } from './signing-key.js';

export interface DebianPackage {
  name: string;
  version: string;
  files?: Files;
  conffiles?: string[];
  /** Shell text by the script's name, such as `postinst`. */
  scripts?: Record<string, string>;
  /** More fields of the control file, such as `Depends`. */
  control?: Record<string, string>;
}

const sha256 = (content: string | Buffer): string => createHash('sha256').update(content).digest('hex');

/** Builds the .deb and returns its paragraph of the index. */
async function buildPackage(folder: string, deb: DebianPackage): Promise<string> {
  const fields = { Architecture: 'all', Maintainer: 'Metalflow lab', Description: 'Made by a test', ...deb.control };
  const control = Object.entries({ Package: deb.name, Version: deb.version, ...fields })
    .map(([field, value]) => `${field}: ${value}\n`)
    .join('');
  const files: Files = { ...deb.files, 'DEBIAN/control': control };
  if (deb.conffiles) files['DEBIAN/conffiles'] = `${deb.conffiles.join('\n')}\n`;
  for (const [name, text] of Object.entries(deb.scripts ?? {})) {
    files[`DEBIAN/${name}`] = text.startsWith('#!') ? text : `#!/bin/sh\nset -e\n${text}\n`;
  }

  const tree = await mkdtemp(join(tmpdir(), 'deb-'));
  const file = `${deb.name}_${deb.version.replace(':', '_')}.deb`;
  await writeFiles(join(tree, 'package'), files);
  await run(['dpkg-deb', '-Znone', '--build', join(tree, 'package'), join(folder, file)]);
  await rm(tree, { recursive: true });
  const content = await readFile(join(folder, file));
  return `${control}Filename: ./${file}\nSize: ${content.length}\nSHA256: ${sha256(content)}\n\n`;
}

/** A flat apt repository: `deb URL /`. */
export class Repository {
  readonly keyUrl: string;
  #index = '';
  #queue: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly folder: string,
    readonly url: string,
    private readonly key: SigningKey | undefined,
  ) {
    this.keyUrl = `${url}Release.key`;
  }

  /** `contents` is a folder with packages and their index to start from. */
  static async create(folder: string, url: string, key?: SigningKey, contents?: string): Promise<Repository> {
    const repository = new Repository(folder, url, key);
    await mkdir(folder, { recursive: true });
    if (contents) await repository.#link(contents);
    await repository.#publish();
    return repository;
  }

  /** Hosts see the package after their next `apt-get update`. Earlier versions stay on offer. */
  async add(deb: DebianPackage): Promise<void> {
    const paragraph = await buildPackage(this.folder, deb);
    this.#index += paragraph;
    await this.#publish();
  }

  publicKey(): Promise<string> {
    return readFile(join(this.folder, 'Release.key'), 'utf8');
  }

  /** Serves a copy of the key that no longer expires. */
  async renewKey(): Promise<void> {
    await this.key?.renew();
    await this.#publish();
  }

  async #link(contents: string): Promise<void> {
    for (const name of await readdir(contents)) {
      if (name === 'Packages') this.#index = await readFile(join(contents, name), 'utf8');
      else await symlink(join(contents, name), join(this.folder, name));
    }
  }

  /** One at a time, so that the index and its checksum agree. */
  async #publish(): Promise<void> {
    this.#queue = this.#queue.then(async () => {
      const index = this.#index;
      const checksum = `${sha256(index)} ${Buffer.byteLength(index)} Packages`;
      const release = `Origin: Metalflow lab\nDate: ${new Date().toUTCString()}\nSHA256:\n ${checksum}\n`;
      await writeFile(join(this.folder, 'Packages'), index);
      await writeFile(join(this.folder, 'Release'), release);
      if (!this.key) return;
      await writeFile(join(this.folder, 'InRelease'), await this.key.clearSign(release));
      await writeFile(join(this.folder, 'Release.key'), await this.key.publicKey());
    });
    await this.#queue;
  }
}
