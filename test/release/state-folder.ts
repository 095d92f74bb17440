import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cacheFolder } from '../../adapters/programs/cache.js';
import { CLI, runProgram } from '../support/cli.js';
import { eventually } from '../support/eventually.js';
import { Installation } from '../support/installation.js';

/** The folders of the built release and of today's installed packages, which scripts/run.js names. */
const { METALFLOW_RELEASE_DIR: RELEASE, METALFLOW_INSTALLED_DIR: INSTALLED } = process.env;

export const asManifests = (objects) => objects.map((object) => JSON.stringify(object)).join('\n---\n');

/** One state folder, on which the release's `metalflow up` runs first and today's afterwards. */
export class StateFolder extends Installation {
  folder = mkdtempSync(join(tmpdir(), 'release-'));
  env = { METALFLOW_STATE_DIR: join(this.folder, 'state'), METALFLOW_CACHE_DIR: cacheFolder() };

  /** The release is the last one, or else `commit`. */
  constructor(commit = undefined) {
    super();
    this.release = commit ? join(RELEASE, '..', commit) : RELEASE;
  }

  /** Each runs a command that must succeed, and gives what it printed. */
  released = (args, input = '') => this.#node([join(this.release, 'dist/client/cli/main.js'), ...args], input);
  today = (args, input = '') => this.#node([CLI, ...args], input);
  installedFrom =
    (source) =>
    (args, input = '') =>
      this.#node([join(INSTALLED, source, 'node_modules/.bin/metalflow'), ...args], input);

  /** Runs `use` with a client of the release's library, in another process: it sees only its two arguments. */
  async releasedLibrary(use, argument) {
    const program = `
      const client = (await import(process.argv[1])).createClient();
      console.log(JSON.stringify(await (${use})(client, ${JSON.stringify(argument)})));
      await client.close();`;
    return JSON.parse(
      await this.#node(['--input-type=module', '-e', program, join(this.release, 'dist/client/index.js')]),
    );
  }

  /** With the release's command line. */
  apply(objects, ...flags) {
    return this.released(['apply', '-f', '-', ...flags], asManifests(objects));
  }

  /** Starts a Schedule's workflow now. */
  trigger(scheduleId) {
    return eventually(() => this.temporal.schedule.getHandle(scheduleId).trigger('ALLOW_ALL'));
  }

  async up(cli, flags) {
    const { variables } = JSON.parse(await cli(['up', '--output', 'json', ...flags]));
    Object.assign(this.env, variables);
    await this.connect(variables.KUBECONFIG, variables.TEMPORAL_ADDRESS);
  }

  async down(cli) {
    await this.disconnect();
    await cli(['down']);
  }

  /** The types of the workflows that are running. The list lags by a moment. */
  async running() {
    const types = new Set();
    for await (const { type } of this.temporal.workflow.list({ query: 'ExecutionStatus = "Running"' })) types.add(type);
    return [...types].sort();
  }

  async #node(args, input = '') {
    const { code, stdout, stderr } = await runProgram(process.execPath, args, { env: this.env, input });
    if (code !== 0) throw new Error(`${args.join(' ')} ended with ${code}:\n${stdout}${stderr}`);
    return stdout;
  }
}
