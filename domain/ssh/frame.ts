import { sh } from './shell.js';

const STATUS_DIGITS = 3;
const NOISE_LIMIT = 2000;

/**
 * What `sh -s` reads. Login scripts may print before and after, so a marker stands on both sides of each stream.
 * The shell reads to the last brace before it runs anything: half a script never runs, and once the first marker
 * is out, the rest of stdin is the script's.
 */
export function framedScript(script: string, marker: string): string {
  return sh`{
printf %s ${marker}; printf %s ${marker} >&2
(eval ${script})
status=$?
printf %s%03d ${marker} "$status"; printf %s%03d ${marker} "$status" >&2
exit 0
}
`;
}

/** Cuts one stream of a framed script down to what the script itself wrote, byte for byte. */
export class FrameReader {
  /** What came before the script started, which says why if it never did. */
  noise = '';
  private place: 'before' | 'inside' | 'after' = 'before';
  private held: Buffer = Buffer.alloc(0);

  constructor(private readonly marker: string) {}

  get started(): boolean {
    return this.place !== 'before';
  }

  /** The script's exit status, once it has ended. */
  get status(): number | undefined {
    if (this.place !== 'after' || this.held.length < STATUS_DIGITS) return undefined;
    return Number(this.held.toString('latin1', 0, STATUS_DIGITS));
  }

  read(chunk: Buffer): Buffer {
    if (this.status === undefined) this.held = Buffer.concat([this.held, chunk]);
    if (this.place === 'before') {
      this.noise = (this.noise + chunk.toString()).slice(-NOISE_LIMIT);
      this.takeUpToMarker('inside');
    }
    return this.place === 'inside' ? this.takeUpToMarker('after') : Buffer.alloc(0);
  }

  /** Without a marker in sight, it holds back as much as could be the start of one. */
  private takeUpToMarker(next: 'inside' | 'after'): Buffer {
    const at = this.held.indexOf(this.marker);
    const taken = this.held.subarray(0, at < 0 ? Math.max(0, this.held.length - this.marker.length + 1) : at);
    this.held = this.held.subarray(taken.length + (at < 0 ? 0 : this.marker.length));
    if (at >= 0) this.place = next;
    return taken;
  }
}
