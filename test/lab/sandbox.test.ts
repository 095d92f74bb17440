import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { waitUntil } from '../../lab/hosts/wait.js';
import { describeWithLab } from '../support/lab.js';

const dist = new URL('../../dist/lab', import.meta.url).href;
const node = (script: string) => [process.execPath, '--input-type=module', '-e', script];

const TENANT = `
  import { existsSync, readlinkSync } from 'node:fs';
  import { Lab } from '${dist}/hosts/lab.js';
  import { sandboxCgroups } from '${dist}/sandbox/cgroups.js';
  const folder = process.env.METALFLOW_SANDBOX;
  const host = await (await Lab.start()).startHost({ systemd: true });
  console.log(JSON.stringify({
    paths: [folder, ...sandboxCgroups(folder)],
    processes: readlinkSync('/proc/self/ns/pid'),
    system: await host.run('systemctl is-system-running --wait; stat -f -c %T /sys/fs/cgroup'),
  }));`;

function startOwner(command: string[], wrapper: string[] = []) {
  const script = `
    import { runInSandbox } from '${dist}/sandbox/index.js';
    process.exitCode = await runInSandbox(${JSON.stringify(command)});`;
  const [program, ...args] = [...wrapper, ...node(script)];
  const owner = spawn(program, args, { stdio: ['ignore', 'pipe', 'inherit'], detached: true });
  const lines = createInterface(owner.stdout);
  const firstLine = Promise.race([once(lines, 'line'), once(lines, 'close')]).then(([line]) => line);
  return { pid: owner.pid, firstLine, status: once(owner, 'exit').then(([status]) => status) };
}

function livingProcessesIn(namespace: string) {
  return readdirSync('/proc').filter((pid) => {
    try {
      return readlinkSync(`/proc/${pid}/ns/pid`) === namespace && readFileSync(`/proc/${pid}/cmdline`).length > 0;
    } catch {
      return false;
    }
  });
}

describeWithLab('the sandbox', () => {
  test("has only loopback and no route, and returns the command's status", async () => {
    const owner = startOwner(['sh', '-c', 'echo $(ip -o link show up | cut -d: -f2) $(ip route); exit 7']);
    expect(await owner.firstLine).toBe('lo');
    expect(await owner.status).toBe(7);
  });

  test.each([
    ['Ctrl-C', (pid: number) => process.kill(-pid, 'SIGINT'), 130],
    ['kill -9', (pid: number) => process.kill(pid, 'SIGKILL'), null],
  ])('leaves no process, file or cgroup after %s', async (_, end, status) => {
    const owner = startOwner(node(TENANT));
    const { paths, processes } = JSON.parse(await owner.firstLine);
    expect(paths.filter(existsSync).length).toBeGreaterThan(1);
    expect(livingProcessesIn(processes)).not.toEqual([]);

    end(owner.pid);
    expect(await owner.status).toBe(status);
    await waitUntil('the sweep', () => !paths.some(existsSync));
    expect(livingProcessesIn(processes)).toEqual([]);
  });

  test('boots systemd where the machine has only cgroup v2', async () => {
    const mount = 'umount -R /sys/fs/cgroup && mount -t cgroup2 cgroup2 /sys/fs/cgroup && exec "$@"';
    const owner = startOwner(node(TENANT), ['unshare', '--mount', 'sh', '-c', mount, 'sh']);
    expect(JSON.parse(await owner.firstLine).system).toBe('running\ncgroup2fs\n');
    process.kill(owner.pid, 'SIGTERM');
    expect(await owner.status).toBe(143);
  });
});
