// Some stories mostly wait, and others fill a core. Too many at once make Kubernetes' probes and leases run out, and
// the restarts that follow add to the load. So beyond the first files, one starts only when there is room for it.
import { cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';

const ALWAYS_AT_ONCE = 3;
const WINDOW_SECONDS = 30;
const SPARE_CORES = 0.4;

const idleSeconds = () => cpus().reduce((sum, { times }) => sum + times.idle, 0) / 1000;

/** A jest reporter. Jest waits for each in turn before it starts a file, so this one comes first. */
export default class StartWhenIdle {
  #running = 0;
  #queue = Promise.resolve();

  onTestFileStart() {
    return (this.#queue = this.#queue.then(async () => {
      await this.#untilThereIsRoom();
      this.#running++;
    }));
  }

  onTestFileResult() {
    this.#running--;
  }

  async #untilThereIsRoom() {
    const samples = [];
    while (this.#running >= ALWAYS_AT_ONCE) {
      samples.push(idleSeconds());
      if (samples.at(-1) - samples.at(-1 - WINDOW_SECONDS) >= SPARE_CORES * WINDOW_SECONDS) return;
      await sleep(1000);
    }
  }
}
