import { join } from 'node:path';
import { baseSystem, DEBIAN_PACKAGES, debianPackages, labCache } from './artifacts.js';
import { attempt, run } from './command.js';

export interface PrepareOptions {
  /** Also what a kubeadm install needs. */
  kubernetes?: boolean;
  /** Also the minor version before, to upgrade from. */
  upgrades?: boolean;
  onProgress?: (message: string) => void;
}

const MACHINE_PACKAGES = [
  ...['debootstrap', 'debian-archive-keyring', 'dpkg-dev', 'gcc', 'libc6-dev'],
  ...['gpg', 'gpg-agent', 'iproute2', 'openssh-client'],
];

async function installMachinePackages(say: (message: string) => void): Promise<void> {
  const { stdout } = await attempt(['dpkg-query', '-W', '-f', '${Package} ${db:Status-Status}\n', ...MACHINE_PACKAGES]);
  const missing = MACHINE_PACKAGES.filter((name) => !stdout.split('\n').includes(`${name} installed`));
  if (missing.length === 0) return;
  say(`Installing what the lab needs on this machine: ${missing.join(', ')}`);
  const apt = ['env', 'DEBIAN_FRONTEND=noninteractive', 'NEEDRESTART_MODE=l', 'apt-get', '-o', 'DPkg::Lock::Timeout=600'];
  // One unreachable source fails the update, though the others may have all that we need.
  await attempt([...apt, 'update']);
  await run([...apt, 'install', '--yes', '--no-install-recommends', ...missing]);
}

/** The machine's own Debian mirror. On Ubuntu there is none, and debootstrap has a default. */
async function debianMirror(): Promise<string> {
  if (process.env.METALFLOW_DEBIAN_MIRROR) return process.env.METALFLOW_DEBIAN_MIRROR;
  const { stdout } = await attempt(['apt-get', 'indextargets', '--format', '$(REPO_URI)', 'Label: Debian']);
  return stdout.split('\n').find((uri) => /^https?:/.test(uri)) ?? '';
}

/** Fetches and builds what labs are made from, unless it is cached. Needs the network, so call it outside the sandbox. */
export async function prepareLab(options: PrepareOptions = {}): Promise<void> {
  const say = options.onProgress ?? ((message): void => void process.stderr.write(`${message}\n`));
  await installMachinePackages(say);

  const base = baseSystem();
  if (!base.isBuilt) {
    say('Building a Debian system for the lab hosts (once; a minute or two)');
    await base.build([await debianMirror(), join(labCache(), 'debs')]);
  }
  const packages = debianPackages();
  if (!packages.isBuilt) {
    say("Fetching the lab's Debian packages");
    await packages.build([base.path, ...DEBIAN_PACKAGES]);
  }
}
