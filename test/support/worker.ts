import { readFileSync } from 'node:fs';
import { freePort } from '../../lab/stack/ports.js';
import { Service } from '../../lab/stack/service.js';
import { CLI, isolatedEnv } from './cli.js';

/** A real `metalflow worker` process. `kill()` is kill -9, and `start()` brings it back. */
export class TestWorker extends Service {
  static async launch({ name, folder, env, flags }) {
    const health = `http://127.0.0.1:${await freePort()}`;
    const { hostname, port } = new URL(health);
    const command = [
      process.execPath,
      CLI,
      'worker',
      '--health-address',
      hostname,
      '--health-port',
      port,
      '--leader-lease',
      '6',
      ...flags,
    ];
    const isReady = async () => (await fetch(`${health}/readyz`)).ok;
    const worker = new TestWorker({ name, folder, command, env: isolatedEnv(env), isReady });
    worker.health = health;
    await worker.start();
    return worker;
  }

  output() {
    return readFileSync(this.log, 'utf8');
  }

  async metrics() {
    return (await fetch(`${this.health}/metrics`)).text();
  }

  async isLeader() {
    return /^metalflow_leader 1$/m.test(await this.metrics());
  }
}
