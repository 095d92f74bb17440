import type { Obstacle } from '../../../domain/resource/problem.js';
import { lastLines } from '../../../domain/ssh/detached.js';

/** Lines that `apt.sh` adds to apt's output. */
const MARKS = { step: '== ', restart: 'Needs a restart: ', lock: 'Waiting for a lock: ' };

const NOT_FOUND = /Unable to locate package|was not found|has no installation candidate|No package has the exact name/;
const BAD_SIGNATURE = /EXPKEYSIG|NO_PUBKEY|BADSIG|REVKEYSIG|is not signed|Missing key|Expired on/;
const FETCH_FAILED = /Failed to fetch|Unable to fetch|Download Failed|is not valid yet/;
const COMPLAINT = /^(E: |W: |dpkg: |No package has )|^ .*(Depends|Conflicts|Breaks): |returned error exit status/;

/** Why a run of apt failed, in apt's own words. */
export function aptFailure(output: string): Obstacle {
  const lines = withoutPassedLocks(output);
  const lastStep = lines.slice(lines.findLastIndex((line) => line.startsWith(MARKS.step)) + 1);
  const say = (source: string[], advice: string): string => {
    const complaints = [...new Set(source.filter((line) => COMPLAINT.test(line)))];
    return `${lastLines((complaints.length ? complaints : source).join('\n'), 8).slice(-1200)}\n${advice}`;
  };
  const has = (source: string[], pattern: RegExp): boolean => source.some((line) => pattern.test(line));

  if (lastStep.at(-1)?.startsWith(MARKS.lock)) {
    return {
      remedy: 'retry',
      reason: 'AptLocked',
      message: say(lastStep, 'The holder is left alone. See why it does not end.'),
    };
  }
  // A package may be unknown only because its source could not be read.
  const cause = has(lastStep, NOT_FOUND) ? lines : lastStep;
  if (has(cause, BAD_SIGNATURE)) {
    const advice = "Replace the repository's key with a current one. Signatures are never ignored.";
    return { remedy: 'stall', reason: 'RepositoryKeyInvalid', message: say(cause, advice) };
  }
  if (has(cause, FETCH_FAILED)) {
    const advice = "Check the host's way to its package sources.";
    return { remedy: 'retry', reason: 'RepositoryUnreachable', message: say(cause, advice) };
  }
  if (has(lastStep, NOT_FOUND)) {
    const advice = 'Correct the name or version: "apt-cache policy NAME" on the host shows what is on offer.';
    return { remedy: 'stall', reason: 'PackageNotFound', message: say(lastStep, advice) };
  }
  return { remedy: 'stall', reason: 'AptFailed', message: say(lastStep, 'Mend the cause on the host, then retry.') };
}

/** Drops every attempt that met a lock and was made again. */
function withoutPassedLocks(output: string): string[] {
  const attempts = output.split(new RegExp(`^(?=${MARKS.step})`, 'm'));
  const kept = attempts.filter((text, index) => index === attempts.length - 1 || !text.includes(`\n${MARKS.lock}`));
  return kept.flatMap((text) => text.split(/[\r\n]+/)).filter(Boolean);
}

export function pendingRestarts(output: string): string[] {
  return output
    .split('\n')
    .flatMap((line) => (line.startsWith(MARKS.restart) ? [line.slice(MARKS.restart.length)] : []));
}
