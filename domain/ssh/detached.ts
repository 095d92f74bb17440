import { quote, sh } from './shell.js';

const COMMANDS_FOLDER = '/var/lib/metalflow/commands';
const OUTPUT_LIMIT = 65_536;
const RUNS_KEPT = 10;

// The folder of one name holds:
//   gate     locked while a caller decides whether to start a run
//   lock     locked, exclusively, for as long as a run lasts
//   latest   a link to the newest run
//   run-*/   key, output, status (once it has ended), collected (once a caller has the result)

function folderOf(name: string): string {
  if (!/^[a-z][-a-z0-9]*$/.test(name)) throw new Error(`"${name}" cannot name a detached command.`);
  return `${COMMANDS_FOLDER}/${name}`;
}

export function outputPathOf(name: string): string {
  return `${folderOf(name)}/latest/output`;
}

/** Prints the run to follow, which may have been there before, or `busy` while one with another key lasts. */
export function startScript(name: string, key: string, script: string): string {
  // The command does not get the lock's descriptor, which a daemon that it starts would hold for ever.
  const runner = sh`{
(eval ${script}) <&3 3<&- 9>&-
echo "$?" >status.new && mv status.new status
exit
}`;
  return sh`umask 077
mkdir -p ${folderOf(name)}; cd ${folderOf(name)}
exec 8>gate 9>lock
flock 8
if flock -n -s 9; then running=; else running=yes; fi
if [ "$(cat latest/key 2>/dev/null)" = ${key} ] && [ ! -e latest/collected ] && { [ "$running" ] || [ -s latest/status ]; }; then
  readlink latest; exit
fi
if [ "$running" ]; then echo busy; exit; fi
flock 9
ls -dt run-* 2>/dev/null | tail -n +${RUNS_KEPT} | xargs rm -rf
run=$(mktemp -d "run-$(date -u +%Y%m%dT%H%M%S)-XXXXXX")
printf %s ${key} >"$run/key"
# The input may be secret, so it lies in memory, in a file with no name.
input=$(mktemp /run/metalflow.XXXXXX); exec 3<"$input" 4>"$input"; rm "$input"
cat >&4; exec 4>&-
[ "$(stat -L -c %s /dev/fd/3)" = "$INPUT_SIZE" ]
# logind may be set to kill whatever a session leaves behind, unless that has a scope of its own.
scope=
if [ -d /run/systemd/system ] && systemd-run --scope --quiet true 8>&- 9>&- 2>/dev/null; then scope='systemd-run --scope --quiet'; fi
ln -sfn "$run" latest
cd "$run"; exec 5>&1 >output 2>&1
printf '%s\n' ${runner} 5>&- 8>&- | setsid $scope sh -s 5>&- 8>&- &
echo "$run" >&5`;
}

/** Waits a while for a run to end, or with no `run` for the newest. It creates nothing where nothing has run. */
export function followScript(name: string, run: string | undefined, waitSeconds: number): string {
  const chosen =
    run === undefined ? '$(readlink latest || echo none); [ ! -e "$run/collected" ] || run=none' : quote(run);
  return `${sh`cd ${folderOf(name)} 2>/dev/null && [ -e lock ] || { echo none; exit; }
exec 9<lock
if flock -s -w ${waitSeconds} 9; then running=; else running=yes; fi`}
run=${chosen}
${sh`if [ -s "$run/status" ]; then
  echo "ended $(cat "$run/status") $(cat "$run/key")"; tail -c ${OUTPUT_LIMIT} "$run/output"; touch "$run/collected"
elif [ "$running" ]; then
  echo running; tail -c 2000 latest/output 2>/dev/null || :
else
  echo none
fi`}`;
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
