import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { runProgram } from '../support/cli.js';

const SCRIPT = fileURLToPath(new URL('../../scripts/check-cycles.js', import.meta.url));

/** Checks a tree in which each file imports a type from the one that it names. */
async function check(imports) {
  const cwd = mkdtempSync(join(tmpdir(), 'metalflow-cycles-'));
  try {
    for (const [file, target] of Object.entries(imports)) {
      const line = target && `import type { T } from './${relative(dirname(file), target)}.js';`;
      mkdirSync(join(cwd, dirname(file)), { recursive: true });
      writeFileSync(join(cwd, `${file}.ts`), `${line}\nexport type U = T;\n`);
    }
    return await runProgram(process.execPath, [SCRIPT], { cwd });
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

test.each([
  [{ 'domain/a/x': 'domain/a/y', 'domain/a/y': 'domain/a/x' }, 'domain/a/x.ts -> domain/a/y.ts -> domain/a/x.ts'],
  [{ 'domain/a/x': 'domain/b/y', 'domain/b/y': 'domain/a/c/z', 'domain/a/c/z': '' }, 'domain/a/ -> domain/b/ ->'],
  [{ 'worker/x': 'worker/a/y', 'worker/a/y': 'worker/z', 'worker/z': '' }, 'worker/ -> worker/a/'],
])('finds the cycle in %j', async (imports, cycle) => {
  expect(await check(imports)).toMatchObject({ code: 1, stderr: expect.stringContaining(cycle) });
});

test('takes a deeper folder for a part of its subject', async () => {
  const imports = { 'domain/a/x': 'domain/a/b/y', 'domain/a/b/y': 'domain/a/z', 'domain/a/z': '' };
  expect(await check(imports)).toMatchObject({ code: 0, stderr: '' });
});
