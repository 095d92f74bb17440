// Runs ShellCheck on every tracked shell script, and installs it first if need be.
import { execFileSync, spawnSync } from 'node:child_process';
import { build, root, say } from './run/set-up.js';

build();
const { findProgram } = await import('../dist/adapters/programs/programs.js');
const shellcheck = await findProgram('shellcheck', { preferPinned: true, onProgress: say });

const tracked = execFileSync(
  'git',
  ['ls-files', '-z', '--cached', '--others', '--exclude-standard', '*.sh', '.ci/run'],
  { cwd: root, encoding: 'utf8' },
);
const scripts = tracked.split('\0').filter(Boolean);
const args = ['--external-sources', '--source-path=SCRIPTDIR', ...scripts];
process.exitCode = spawnSync(shellcheck, args, { cwd: root, stdio: 'inherit' }).status ?? 1;
