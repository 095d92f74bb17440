import { gunzipSync, gzipSync } from 'node:zlib';
import { sh } from '../../domain/ssh/shell.js';
import { STDOUT_LIMIT } from './command.js';
import type { FailureOptions, ScriptRunner } from './script-runner.js';

/**
 * Like `check`, with the script and its text output compressed on the link. SSH's own compression is left off, since
 * with it ssh2 can crash the process when a connection is lost.
 */
export async function checkPacked(host: ScriptRunner, script: string, options: FailureOptions): Promise<string> {
  const result = await host.run(sh`unpacked=$(echo ${gzipSync(script).toString('base64')} | base64 -d | gzip -d)
printed=$(eval "$unpacked")
printf '%s\n' "$printed" | gzip`);
  if (result.status !== 0) throw host.failure(options, result);
  try {
    return gunzipSync(result.bytes, { maxOutputLength: STDOUT_LIMIT }).toString();
  } catch {
    throw host.problem('retry', 'CommandFailed', `${options.what} gave output that is damaged, or over 32 MiB.`);
  }
}
