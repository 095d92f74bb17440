import { readFile, stat } from 'node:fs/promises';
import { checkLeaseFileSize, leaseFormatOf, parseLeaseFile } from '../../domain/leases/parse.js';
import type { LeaseJournal } from '../../domain/leases/record.js';
import { messageOf } from '../../domain/resource/problem.js';
import { count } from '../../domain/resource/text.js';

export interface LeaseFileContent extends Pick<LeaseJournal, 'byAddress'> {
  /** What was left out, and why. */
  warnings: string[];
}

/** The bytes of each file by its path, the oldest file first. */
type Snapshot = Map<string, Buffer>;

// Kea's clean-up moves the file to `.1`, merges that and `.2` into `.completed`, and renames the result to `.2`.
const KEA_SUFFIXES = ['.completed', '.2', '.1'];
const ATTEMPTS = 5;

const FILE_ERRORS: Record<string, string> = {
  ENOENT: 'it does not exist',
  EACCES: 'the Metalflow worker has no permission to read it',
};

const codeOf = (error: unknown): string => (error as NodeJS.ErrnoException).code ?? '';

function unlessAbsent(error: unknown): undefined {
  if (codeOf(error) !== 'ENOENT') throw error;
}

/** One `--lease-file`, which a DHCP server may be writing. It is opened anew each time, so it may be replaced too. */
export class LeaseFile {
  private last?: { stamp: string; isSettled: boolean; outcome: LeaseFileContent | Error };

  constructor(readonly path: string) {}

  /** Throws a clause that says why the file cannot be used. */
  async read(): Promise<LeaseFileContent> {
    try {
      const stamp = await this.stamp();
      const isSettled = stamp === this.last?.stamp;
      // File times are coarse, so a second write can hide behind a stamp. One that was seen twice is safe to rely on.
      if (!isSettled || !this.last?.isSettled) {
        this.last = { stamp, isSettled, outcome: contentOf(await steadySnapshot(this.path), isSettled) };
      }
    } catch (error) {
      const { path } = error as NodeJS.ErrnoException;
      const reason = (path === this.path && FILE_ERRORS[codeOf(error)]) || messageOf(error);
      this.last = { stamp: '', isSettled: false, outcome: new Error(reason) };
    }
    if (this.last.outcome instanceof Error) throw this.last.outcome;
    return this.last.outcome;
  }

  private async stamp(): Promise<string> {
    const paths = ['', ...KEA_SUFFIXES].map((suffix) => this.path + suffix);
    const stats = await Promise.all(paths.map((path) => stat(path, { bigint: true }).catch(unlessAbsent)));
    return stats.map((file) => file && [file.ino, file.size, file.mtimeNs, file.ctimeNs].join(':')).join();
  }
}

/** A read that overlaps a rewrite may join halves of two rows. It counts only if a second read finds the same start. */
async function steadySnapshot(path: string): Promise<Snapshot> {
  let first = await snapshot(path);
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const second = await snapshot(path);
    const onlyGrew = [...first].every(([name, bytes]) => second.get(name)?.subarray(0, bytes.length).equals(bytes));
    if (onlyGrew && first.size === second.size) return first;
    first = second;
  }
  throw new Error('it was rewritten during each attempt to read it');
}

async function snapshot(path: string): Promise<Snapshot> {
  const main = await readBytes(path);
  const format = leaseFormatOf(main);
  const files: Snapshot = new Map();
  // Next to another server's file, `.1` is an old copy.
  for (const suffix of format === 'kea' || format === 'empty' ? KEA_SUFFIXES : []) {
    const bytes = await readBytes(path + suffix).catch(unlessAbsent);
    if (!bytes || (format === 'empty' && leaseFormatOf(bytes) !== 'kea')) continue;
    files.set(path + suffix, bytes);
    if (suffix === '.completed') break;
  }
  return files.set(path, main);
}

async function readBytes(path: string): Promise<Buffer> {
  const file = await stat(path);
  // Opening a pipe would never return.
  if (!file.isFile()) throw new Error(`${path} is not a regular file`);
  checkLeaseFileSize(file.size);
  return readFile(path);
}

function contentOf(files: Snapshot, isSettled: boolean): LeaseFileContent | Error {
  const content: LeaseFileContent = { byAddress: new Map(), warnings: [] };
  for (const [path, bytes] of files) {
    try {
      const { byAddress, unreadable, isUnfinished } = parseLeaseFile(bytes);
      for (const [address, lease] of byAddress) content.byAddress.set(address, lease);
      const [first] = unreadable;
      if (first) {
        content.warnings.push(
          `${path}: skipped ${count(unreadable.length, 'record')}; on line ${first.line}, ${first.cause}`,
        );
      }
      if (isUnfinished && isSettled) content.warnings.push(`${path}: skipped the last record, which is cut short`);
    } catch (error) {
      return new Error(files.size > 1 ? `${path}: ${messageOf(error)}` : messageOf(error));
    }
  }
  return content;
}
