import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

const ROOT = '/sys/fs/cgroup';
const KUBELET_CONTROLLERS = ['cpu', 'cpuset', 'io', 'memory', 'pids'];

function isUnified(): boolean {
  return existsSync(join(ROOT, 'cgroup.controllers'));
}

function words(path: string): string[] {
  return readFileSync(path, 'utf8').split(/\s+/).filter(Boolean);
}

/** The sandbox's cgroup in each hierarchy. They are made when the first host with systemd starts. */
export function sandboxCgroups(sandbox: string): string[] {
  const name = basename(sandbox);
  // In version 2 a cgroup that holds processes, as ours does, cannot hand controllers down. Only the root can.
  if (isUnified()) return [join(ROOT, name)];
  return readFileSync('/proc/self/cgroup', 'utf8')
    .trim()
    .split('\n')
    .map((line) => {
      const [, controllers, ...path] = line.split(':');
      return join(ROOT, controllers ? controllers.replace('name=', '') : 'unified', path.join(':'), name);
    })
    .filter((cgroup) => existsSync(join(dirname(cgroup), 'cgroup.procs')));
}

/** Version 1 lets no process into a cpuset until it has been given processors and memory. */
function inheritCpuset(cgroup: string): void {
  for (const file of ['cpuset.cpus', 'cpuset.mems']) {
    if (existsSync(join(cgroup, file))) writeFileSync(join(cgroup, file), readFileSync(join(dirname(cgroup), file)));
  }
}

/** Returns the controllers that were not yet handed down. */
function handDownControllers(cgroup: string): string[] {
  const control = join(cgroup, 'cgroup.subtree_control');
  const missing = words(join(cgroup, 'cgroup.controllers')).filter(
    (controller) => KUBELET_CONTROLLERS.includes(controller) && !words(control).includes(controller),
  );
  for (const controller of missing) writeFileSync(control, `+${controller}`);
  return missing;
}

/** By default all hosts together would get the share of one process, and a busy machine would starve a cluster. */
function raiseShareOfProcessor(cgroup: string): void {
  for (const [file, value] of Object.entries({ 'cpu.shares': '4096', 'cpu.weight': '400' })) {
    if (existsSync(join(cgroup, file))) writeFileSync(join(cgroup, file), value);
  }
}

/** Makes an empty cgroup below the sandbox's in every hierarchy, and returns their paths. */
export function makeCgroups(sandbox: string, name: string): string[] {
  return sandboxCgroups(sandbox).map((parent) => {
    const cgroup = join(parent, name);
    mkdirSync(parent, { recursive: true });
    if (isUnified()) {
      // sweep.sh switches these off again.
      appendFileSync(join(sandbox, 'enabled-controllers'), `${handDownControllers(ROOT).join(' ')}\n`);
      handDownControllers(parent);
      mkdirSync(cgroup);
    } else {
      inheritCpuset(parent);
      mkdirSync(cgroup);
      inheritCpuset(cgroup);
    }
    raiseShareOfProcessor(parent);
    return cgroup;
  });
}
