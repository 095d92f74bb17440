import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { mapConcurrently } from '../../adapters/concurrently.js';
import { decodeText } from '../../domain/manifests/index.js';
import { TextFault } from '../../domain/manifests/text-fault.js';
import { parseHostAddress } from '../../domain/network/address.js';
import { DNS_SUBDOMAIN } from '../../domain/resource/names.js';
import { messageOf } from '../../domain/resource/problem.js';
import { clip, listSome } from '../../domain/resource/text.js';
import { draftProvisioning, type AdoptOptions, type Site } from './adopt.js';

const SITES_AT_ONCE = 20;
const MOST_SITES = 5000;
const HEADING = /^(address|ip|host|master)(es|s)?$/i;

/** A master's address on each line, and perhaps its cluster's name. It may be a spreadsheet's export. */
export function parseSites(file: string, bytes: Uint8Array): Site[] {
  const sites: Site[] = [];
  const faults: string[] = [];
  for (const [index, line] of linesOf(file, bytes).entries()) {
    const [first, name, ...more] = line
      .replace(/#.*/, '')
      .split(/[\s,;"]+/)
      .filter(Boolean);
    if (first === undefined || (sites.length === 0 && HEADING.test(first))) continue;
    const address = parseHostAddress(first);
    // A lone word with no dot in it is far more often a title than a host.
    const isFit =
      address && /[.:]/.test(address) && more.length === 0 && (name === undefined || DNS_SUBDOMAIN.test(name));
    if (isFit) sites.push({ address, name });
    else
      faults.push(
        `${file}:${index + 1}: "${clip(line.trim(), 80)}" must be a master's IP address or full DNS name, and then perhaps a name in lower case.`,
      );
  }
  if (faults.length) throw new Error(listSome(faults, 20, '\n'));
  if (sites.length === 0 || sites.length > MOST_SITES)
    throw new Error(`${file} lists ${sites.length} masters. It must list from 1 to ${MOST_SITES}.`);
  return sites;
}

function linesOf(file: string, bytes: Uint8Array): string[] {
  try {
    return decodeText(bytes).split(/\r\n?|\n/);
  } catch (error) {
    throw error instanceof TextFault ? new Error(error.locatedIn(file)) : error;
  }
}

export type SiteOutcome = { address: string } & (
  { file: string; notes: string[] } | { sameAs: string } | { refusal: string }
);

/** Writes one manifest for each cluster. A site that is refused or offline costs the others nothing. */
export async function draftMany(
  sites: Site[],
  folder: string,
  options: AdoptOptions,
  onOutcome: (outcome: SiteOutcome) => void,
): Promise<void> {
  await mkdir(folder, { recursive: true });
  const files = new Map<string, string>();
  await mapConcurrently(SITES_AT_ONCE, sites, async (site) => {
    const { address } = site;
    try {
      const { name, identity, text, notes } = await draftProvisioning(site, options);
      const [file, sameAs] = [join(folder, `${name}.yaml`), files.get(identity)];
      if (sameAs) return onOutcome({ address, sameAs });
      files.set(identity, file);
      await writeFile(file, text, { flag: 'wx' }).catch((error: NodeJS.ErrnoException) => {
        files.delete(identity);
        throw error.code === 'EEXIST'
          ? new Error(`${file} exists, and is left as it is. Remove it, or give this cluster another name.`)
          : error;
      });
      onOutcome({ address, file, notes });
    } catch (error) {
      onOutcome({ address, refusal: messageOf(error) });
    }
  });
}
