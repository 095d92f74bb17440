import { execFile } from 'node:child_process';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { Artifact, baseSystem } from '../../dist/lab/hosts/artifacts.js';
import { findProgram } from '../../dist/adapters/programs/programs.js';

const PYTHON = ['python3', 'python3-apt'];
const pythonPackages = () => new Artifact('python', ['debian-packages.sh', 'apt.sh'], [baseSystem(), ...PYTHON]);
const findAnsible = async () => join(dirname(await findProgram('ansible-inventory')), 'ansible');

/** Needs the network, so it runs outside the sandbox. */
export async function fetchAnsible() {
  await findAnsible();
  if (!pythonPackages().isBuilt) await pythonPackages().build([baseSystem().path, 'bookworm', ...PYTHON]);
}

/** Puts Python on the hosts, and gives a function that runs Ansible's apt module on all of them over new connections. */
export async function startAnsible(lab, hosts) {
  const { url } = await lab.addRepository('python', { contents: pythonPackages().path });
  const apt = 'apt-get -o Dir::Etc::sourcelist=/tmp/python.list';
  const install = `echo 'deb [trusted=yes] ${url} /' >/tmp/python.list; ${apt} update && ${apt} install -y ${PYTHON.join(' ')}`;
  await Promise.all(hosts.map((host) => host.run(install)));

  const program = await findAnsible();
  const knownHosts = join(lab.folder, 'known_hosts');
  const lines = await Promise.all(hosts.map(async (host) => `${host.address} ${await host.hostKey()}\n`));
  writeFileSync(knownHosts, lines.join(''));
  const inventory = hosts.map(({ address }) => `${address},`).join('');

  return async (moduleArguments) => {
    const home = mkdtempSync(join(tmpdir(), 'a'));
    const env = {
      PATH: process.env.PATH,
      HOME: home,
      LC_ALL: 'C.UTF-8',
      ANSIBLE_HOME: home,
      ANSIBLE_FORKS: '50',
      ANSIBLE_PIPELINING: 'true',
      ANSIBLE_PYTHON_INTERPRETER: '/usr/bin/python3',
      ANSIBLE_SSH_CONTROL_PATH_DIR: home,
      ANSIBLE_SSH_ARGS: `-F /dev/null -o ControlMaster=auto -o ControlPersist=30s -o UserKnownHostsFile=${knownHosts}`,
    };
    const login = ['--user', 'root', '--private-key', lab.privateKeyFile];
    await promisify(execFile)(program, ['all', '-i', inventory, ...login, '-m', 'apt', '-a', moduleArguments], { env });
  };
}
