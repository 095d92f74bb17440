// Fetches what the tests and the demo run, while there is still a network.
import { say } from './set-up.js';

const OPTIONAL_TOOLS = ['ansible-inventory', 'helm', 'docker-compose', 'actionlint', 'lua', 'rclone'];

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

export async function fetchStack(leftOut) {
  const { stackPrograms } = await import('../../dist/adapters/programs/programs.js');
  const { controllerManager } = await stackPrograms({ onProgress: say });
  if (!controllerManager) leftOut.add('Jobs and garbage collection', 'No kube-controller-manager was found.');
}

export async function fetchTestTools(leftOut) {
  const { findProgram } = await import('../../dist/adapters/programs/programs.js');
  const options = { preferPinned: true, onProgress: say };
  await findProgram('kubectl', options);
  for (const tool of OPTIONAL_TOOLS) {
    await findProgram(tool, options).catch((error) => leftOut.add(`the checks with ${tool}`, error.message));
  }
}
