import { Option, type Command } from 'commander';
import { examples, withKubeconfigFlags } from '../command.js';
import { print } from '../output.js';

export const group = 'Run Metalflow:';

interface Flags {
  node: string;
  interface?: string;
  ifConfigured?: boolean;
  kubeconfig?: string;
  context?: string;
}

export function define(program: Command): void {
  withKubeconfigFlags(program.command('label-node'))
    .summary("publish a bridge's address as a label of its Node")
    .description(
      "Keeps the label airshipit.org/vino.nodebridgegw of a Node equal to the address of this host's bridge.",
    )
    .addOption(new Option('--node <name>', 'the Node to label').env('NODE'))
    .addOption(new Option('--interface <name>', 'the bridge').env('VM_BRIDGE_INTERFACE'))
    .option('--if-configured', 'with no bridge named, stay idle instead of failing')
    .addHelpText('after', examples('NODE=edge-1 VM_BRIDGE_INTERFACE=vm-infra metalflow label-node'))
    .action(async (flags: Flags, command: Command) => {
      const { node, interface: interfaceName } = flags;
      if (!node) command.error('error: set NODE, or pass --node, to name the Node to label');
      if (!interfaceName && !flags.ifConfigured)
        command.error('error: set VM_BRIDGE_INTERFACE, or pass --interface, to name the bridge');

      const stop = new AbortController();
      for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort());
      if (!interfaceName) return idle(stop.signal);

      const [{ KubeApi }, { loadKubeconfig }, { keepNodeLabelled }] = await Promise.all([
        import('../../../adapters/kubernetes/api.js'),
        import('../../../adapters/kubernetes/kubeconfig.js'),
        import('../../../activities/vino/labeler.js'),
      ]);
      const api = new KubeApi(loadKubeconfig(flags));
      stop.signal.addEventListener('abort', () => api.close());
      await keepNodeLabelled({ api, node, interfaceName, log: print }, stop.signal);
    });
}

/** Keeps running, since a container that ends would keep its pod from being ready. */
function idle(stop: AbortSignal): void {
  print('No bridge is named, so there is nothing to label.');
  const keepAlive = setInterval(() => undefined, 3_600_000);
  stop.addEventListener('abort', () => clearInterval(keepAlive));
}
