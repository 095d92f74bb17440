import { sh } from '../../../domain/ssh/shell.js';
import { readScript } from '../../shell-scripts.js';
import type { Host } from '../../ssh/host.js';
import type { Files, OperatingSystem, Services } from '../operating-system.js';
import { ensurePackages, versionsAt } from './apt.js';
import { updatesOn } from './updates.js';

/** Debian, Ubuntu and their kin: apt, systemd and GNU's tools. */
export function debianOn(host: Host): OperatingSystem {
  const shellFunctions = readScript(new URL('functions.sh', import.meta.url));
  return {
    files: filesOn(host),
    packages: {
      ensure: (wishes, options) => ensurePackages(host, wishes, options),
      async sourceOf(name) {
        const { stdout } = await host.run(
          sh`apt-cache -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= madison ${name}`,
        );
        return /\| (https?:\S+) +Packages$/m.exec(stdout)?.[1]?.replace(/\/?$/, '/');
      },
      versionsAt: (url, name, proxy) => versionsAt(host, url, name, proxy),
    },
    services: servicesOn(host, shellFunctions),
    updates: updatesOn(host, shellFunctions),
    shellFunctions,
  };
}

function filesOn(host: Host): Files {
  return {
    read: (path) => host.readFile(path),
    write: (path, content, options) => host.writeFile(path, content, options),
    remove: async (paths) => void (await host.check(sh`rm -rf -- ${paths}`, { what: `Removing ${paths.join(', ')}` })),
    async list(paths) {
      if (paths.length === 0) return [];
      const { stdout } = await host.run(sh`find -L ${paths} -type f -printf '%s %p\0'`);
      const sizes = new Map(
        [...stdout.matchAll(/(\d+) ([^\0]+)\0/g)].map(([, size, path = '']) => [path, Number(size)]),
      );
      return [...sizes].map(([path, size]) => ({ path, size })).sort((a, b) => (a.path < b.path ? -1 : 1));
    },
    makePrivateFolder: async (path) =>
      void (await host.check(sh`install -d -m 700 ${path}`, { what: `Making ${path}` })),
    upload: async (path, source) => void (await host.upload(path, source)),
    download: async (path, sink) => void (await host.download(path, sink)),
  };
}

function servicesOn(host: Host, functions: string): Services {
  const call = (name: string, service: string): string => `${functions}\n${sh`${name} ${service}`}`;
  return {
    enable: async (name) => void (await host.check(call('start_service', name), { what: `Starting ${name}` })),
    restart: async (name) => void (await host.check(call('restart_service', name), { what: `Restarting ${name}` })),
    stop: async (name) => void (await host.check(call('pause_service', name), { what: `Stopping ${name}` })),
    isRunning: async (name) => (await host.run(call('service_is_running', name))).status === 0,
  };
}
