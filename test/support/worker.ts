import { readFileSync } from 'node:fs';
import { freePort } from '../../client/stack/ports.js';
import { WorkerService } from '../../client/stack/worker-service.js';
import { CLI, isolatedEnv } from './cli.js';

/** A real `metalflow worker` process. `kill()` is kill -9, and `start()` brings it back. */
export class TestWorker extends WorkerService {
  static async launch({ name, folder, env, flags, program = [CLI, 'worker'] }) {
    const command = [process.execPath, ...program, '--leader-lease', '6', ...flags];
    const worker = new TestWorker({ name, folder, command, env: isolatedEnv(env) }, await freePort());
    await worker.start();
    return worker;
  }

  output() {
    return readFileSync(this.log, 'utf8');
  }
}
