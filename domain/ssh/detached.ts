const COMMANDS_FOLDER = '/var/lib/metalflow/commands';

export function folderOf(name: string): string {
  if (!/^[a-z][-a-z0-9]*$/.test(name)) throw new Error(`"${name}" cannot name a detached command.`);
  return `${COMMANDS_FOLDER}/${name}`;
}

export function outputPathOf(name: string): string {
  return `${folderOf(name)}/latest/output`;
}

export interface DetachedResult {
  status: number;
  /** The end of stdout and stderr together. */
  output: string;
  key: string;
}

export type RunState = { state: 'none' } | { state: 'running'; output: string } | ({ state: 'ended' } & DetachedResult);

export function parseRunState(text: string): RunState {
  const headEnd = text.indexOf('\n');
  const [state, status, ...key] = text.slice(0, headEnd).split(' ');
  const output = text.slice(headEnd + 1);
  if (state === 'ended') return { state, status: Number(status), key: key.join(' '), output };
  return state === 'running' ? { state, output } : { state: 'none' };
}

export function lastLines(output: string, amount: number): string {
  const lines = output.split(/[\r\n]+/).filter((line) => line.trim() !== '');
  return lines.slice(-amount).join('\n');
}
