import { ethernetMac, leasedAddress, LeaseJournal, wholeNumber } from './record.js';

// A comment, a string, punctuation, a line break or a word. A client chooses its strings, and they may hold any of these.
const TOKEN = /#[^\n]*|"(?:[^"\\\n]|\\.)*"?|[{};\n]|[^\s{};"#]+/g;
const DATE = /^[0-6] (\d{4})\/(\d\d?)\/(\d\d?) (\d\d?):(\d\d):(\d\d)$/;
const FIELDS = new Set(['starts', 'cltt', 'ends', 'binding', 'hardware']);

interface Block {
  line: number;
  address?: string;
  /** The rest of each statement, by its first word. */
  fields: Map<string, string>;
  isDamaged?: boolean;
}

export function looksLikeIsc(text: string): boolean {
  return /^[ \t]*(lease[ \t]+[\d.]+\s*\{|authoring-byte-order |server-duid |ia-[nt]a |ia-pd |#.*dhcpd\.leases\(5\))/m.test(
    text,
  );
}

/** Reads dhcpd.leases(5). DHCPv6 blocks name no MAC, and are skipped like all others but `lease`. */
export function parseIsc(text: string): LeaseJournal {
  const journal = new LeaseJournal();
  let block: Block | undefined;
  let words: string[] = [];
  let depth = 0;
  let line = 1;

  for (const [token] of text.matchAll(TOKEN)) {
    if (token === '\n') line++;
    else if (token.startsWith('#')) continue;
    else if (token === '{' && words.at(-2) === 'lease') {
      if (block) journal.skip(block.line, 'the block is not closed', block.address);
      block = { line, address: leasedAddress(words.at(-1)), fields: new Map() };
      [depth, words] = [1, []];
    } else if (token === '{') [depth, words] = [depth + 1, []];
    else if (token === ';') {
      if (block && depth === 1) addStatement(block, words);
      words = [];
    } else if (token === '}') {
      if (depth === 0) journal.skip(line, 'a brace closes no block');
      else if (depth === 1 && block) {
        finish(journal, block);
        block = undefined;
      }
      [depth, words] = [Math.max(0, depth - 1), []];
    } else words.push(token);
  }
  journal.isUnfinished = depth > 0 || words.length > 0;
  return journal;
}

function addStatement(block: Block, [name = '', ...rest]: string[]): void {
  if (!FIELDS.has(name)) return;
  // Two of a kind mean that the end of one block and the start of the next are lost.
  if (block.fields.has(name)) block.isDamaged = true;
  block.fields.set(name, rest.join(' '));
}

function finish(journal: LeaseJournal, { line, address, fields, isDamaged }: Block): void {
  const skip = (cause: string): void => journal.skip(line, cause, address);
  const state = /^state ([a-z]+)$/.exec(fields.get('binding') ?? '')?.[1];
  if (!address) return skip('the address is not valid');
  if (isDamaged) return skip('a statement is repeated');
  if (!state) return skip('"binding state" is missing');

  const [, ethernet] = /^ethernet (.*)/.exec(fields.get('hardware') ?? '') ?? [];
  const ends = fields.get('ends');
  if (state !== 'active' || !ethernet || !ends) return journal.record(address);

  const endsAt = timeOf(ends);
  const recency = timeOf(fields.get('cltt') ?? fields.get('starts') ?? 'epoch 0');
  const mac = ethernetMac(ethernet);
  if (endsAt === undefined || recency === undefined) return skip('a date is not valid');
  if (!mac && !/^[0:]+$/.test(ethernet)) return skip('the MAC is not valid');
  journal.record(address, mac && { mac, endsAt, recency });
}

/** Dates are in UTC, after the day of the week. */
function timeOf(text: string): number | undefined {
  if (text === 'never') return Infinity;
  const seconds = wholeNumber(/^epoch (\d+)$/.exec(text)?.[1]);
  if (seconds !== undefined) return seconds * 1000;
  const [year, month = 1, day, hour, minute, second] = DATE.exec(text)?.slice(1).map(Number) ?? [];
  if (year === undefined) return undefined;
  const time = new Date(Date.UTC(year, month - 1, day, hour, minute, second));
  return time.getUTCMonth() === month - 1 && time.getUTCDate() === day ? time.getTime() : undefined;
}
