// `npm run demo`. It prepares the lab while there is a network, and then runs itself again inside the sandbox.
import { Command, Option } from 'commander';
import { messageOf } from '../../domain/resource/problem.js';
import { whyNoNodes } from '../hosts/kubernetes-lab.js';
import { prepareLab } from '../hosts/prepare.js';
import { runInSandbox, whyNoSandbox } from '../sandbox/index.js';
import { findProgram } from '../../adapters/programs/programs.js';
import type { DemoOptions } from './demo.js';
import { note } from './narration.js';
import { listenOutside } from './relay.js';

interface Flags {
  kud?: boolean;
  fleet?: boolean;
  keep?: boolean;
  inside?: DemoOptions;
}

function parseFlags(): Flags {
  return new Command('npm run demo --')
    .description('Installs Kubernetes, and then some packages, on blank hosts that it makes on this machine.')
    .option('--kud', 'take the quick path through the KUD Job, whose installer a stand-in plays')
    .option('--fleet', 'roll a good and a bad change out to 200 simulated sites')
    .option('--keep', 'stay until Ctrl-C, so that you can look around')
    .addOption(new Option('--inside <options>').argParser((json) => JSON.parse(json) as DemoOptions).hideHelp())
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
    .parse()
    .opts();
}

async function play(options: DemoOptions): Promise<number> {
  const { runDemo } = await import('./demo.js');
  await runDemo(options);
  return 0;
}

async function playInSandbox({ kud = false, keep = false }: Flags): Promise<number> {
  await prepareLab({ kubernetes: !kud, onProgress: note });
  const obstacle = kud ? undefined : whyNoNodes();
  const leftOut = obstacle && `Left out: the real Kubernetes install. ${obstacle}`;
  const installer = kud || obstacle ? 'kud' : 'kubeadm';
  const kubectl = installer === 'kubeadm' ? await findProgram('kubectl', { preferPinned: true, onProgress: note }) : '';

  let sandbox = '';
  const relay = (): Promise<number> => listenOutside(() => sandbox);
  const ports = { apiServer: await relay(), temporal: await relay(), webUi: await relay() };
  const options: DemoOptions = { installer, hasHosts: true, keep, leftOut, kubectl, ports };
  const command = [...process.argv.slice(0, 2), '--inside', JSON.stringify(options)];
  const status = await runInSandbox(command, { onStart: (folder) => (sandbox = folder) });
  note('\nCleaned up: the hosts, their network and the servers are gone.');
  return status;
}

function main(flags: Flags): Promise<number> {
  if (flags.inside) return play(flags.inside);
  if (flags.fleet) return play({ installer: 'simulated', hasHosts: false, keep: flags.keep ?? false });
  const obstacle = whyNoSandbox();
  if (!obstacle) return playInSandbox(flags);
  const leftOut = `Left out: real hosts, and with them the Kubernetes install and the Software. ${obstacle}`;
  return play({ installer: 'kud', hasHosts: false, keep: flags.keep ?? false, leftOut });
}

process.exit(
  await main(parseFlags()).catch((error: unknown) => {
    console.error(`\nThe demo failed: ${messageOf(error)}`);
    return 1;
  }),
);
