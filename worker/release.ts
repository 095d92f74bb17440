import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const DIST = fileURLToPath(new URL('..', import.meta.url));
/** The code that decides which steps a run takes, and what their inputs and results mean. */
const FOLDERS = ['workflows', 'activities', 'adapters', 'domain'];

export interface Release {
  /** The version and a digest of the code, such as `0.2.0+5f0c1e9a77b2`. */
  id: string;
  workflowBundle: { code: string };
}

/** The digest tells apart two builds of one version, so nobody has to mark a change to a workflow. */
export function readRelease(): Release {
  const { version } = JSON.parse(readFileSync(join(DIST, '../package.json'), 'utf8')) as { version: string };
  const hash = createHash('sha256');
  for (const folder of FOLDERS) {
    const files = readdirSync(join(DIST, folder), { recursive: true, encoding: 'utf8' });
    for (const file of files.filter((name) => name.endsWith('.js')).sort())
      hash.update(readFileSync(join(DIST, folder, file)));
  }
  const id = `${version}+${hash.digest('hex').slice(0, 12)}`;
  // Temporal reads the first line, and the source map counts lines. So the definition joins the second.
  const bundle = readFileSync(join(DIST, 'workflow-bundle.js'), 'utf8');
  return { id, workflowBundle: { code: bundle.replace('\n', `\nconst METALFLOW_RELEASE = ${JSON.stringify(id)};`) } };
}
