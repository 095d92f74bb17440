import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Service } from './service.js';

interface TemporalOptions {
  folder: string;
  durable: boolean;
  port: number;
  uiPort: number;
  flags: string[];
}

export async function deleteTemporalDatabase(folder: string): Promise<void> {
  await rm(join(folder, 'temporal'), { recursive: true, force: true });
}

export function temporalService(program: string, { folder, durable, port, uiPort, flags }: TemporalOptions): Service {
  // The server creates its schema only in a new file, so a file whose first start was cut short is of no use.
  const initialized = join(folder, 'temporal', 'initialized');
  return new Service({
    name: 'temporal',
    folder,
    prepare: async () => {
      if (!existsSync(initialized)) await deleteTemporalDatabase(folder);
      await mkdir(join(folder, 'temporal'), { recursive: true });
    },
    isReady: async () => {
      const signal = AbortSignal.timeout(10_000);
      const response = await fetch(`http://127.0.0.1:${uiPort}/api/v1/namespaces/default`, { signal });
      await response.arrayBuffer();
      if (response.ok) await writeFile(initialized, '');
      return response.ok;
    },
    command: [
      program,
      'server',
      'start-dev',
      '--ip=127.0.0.1',
      `--port=${port}`,
      `--ui-port=${uiPort}`,
      '--db-filename=temporal/temporal.db',
      '--sqlite-pragma=journal_mode=WAL',
      // Without fsync a file is as fast as memory, and still survives a killed server.
      `--sqlite-pragma=synchronous=${durable ? 'FULL' : 'OFF'}`,
      '--log-level=warn',
      ...flags,
    ],
  });
}
