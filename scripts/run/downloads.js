// Fetches what the tests and the demo run, while there is still a network.
import { say } from './set-up.js';

const TEST_TOOLS = ['ansible-inventory', 'helm', 'docker-compose', 'actionlint'];

/** What cannot run on this machine, and why. In CI that is an error. */
export class LeftOut {
  #lines = [];

  add(what, why) {
    if (process.env.CI === 'true') throw new Error(`CI leaves nothing out, but ${what} cannot run: ${why}`);
    this.#lines.push(`Left out: ${what}. ${why}`);
    say(this.#lines.at(-1));
  }

  toString() {
    return this.#lines.join('\n');
  }
}

export async function fetchPrograms(task, leftOut) {
  const { findProgram, stackPrograms } = await import('../../dist/lab/stack/programs.js');
  const { controllerManager } = await stackPrograms({ onProgress: say });
  if (!controllerManager) leftOut.add('Jobs and garbage collection', 'No kube-controller-manager was found.');
  if (task === 'demo') return;

  const options = { preferPinned: true, onProgress: say };
  await findProgram('kubectl', options);
  for (const tool of task === 'test' ? TEST_TOOLS : []) {
    await findProgram(tool, options).catch((error) => leftOut.add(`the checks with ${tool}`, error.message));
  }
}
