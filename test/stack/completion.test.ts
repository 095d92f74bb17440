import { CLI, runCli, runProgram } from '../support/cli.js';

/** What bash offers at the end of a command line. */
async function offered(line: string) {
  const script = `
    metalflow() { "$NODE" "$CLI" "$@"; }
    source <(metalflow completion bash)
    COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
    _metalflow; echo "\${COMPREPLY[*]}"`;
  const env = { NODE: process.execPath, CLI };
  return (await runProgram('bash', ['-c', script, 'bash', ...line.split(' ')], { env })).stdout.trim();
}

test.each([
  ['metalflow work', 'worker'],
  ['metalflow __', ''],
  ['metalflow up --lea', '--lease-file --leader-lease'],
  ['metalflow up -o ', 'text json'],
  ['metalflow up --log-level = w', 'warn'],
  ['metalflow up --state-dir ', ''],
  ['metalflow completion z', 'zsh'],
])('bash completes "%s" with "%s"', async (line, expected) => {
  expect(await offered(line)).toBe(expected);
});

test('an unknown shell is a wrong call that lists the known ones', async () => {
  expect(await runCli(['completion', 'csh'])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/bash, zsh, fish/),
  });
});
