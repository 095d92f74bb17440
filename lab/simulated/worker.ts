// The real worker, with the kubeadm installer's hosts simulated. It takes the site's URL, and then a worker's flags.
import { Command } from 'commander';
import { healthFlags, workerFlags, type WorkerOptions } from '../../worker/options.js';
import { runWorker } from '../../worker/run-worker.js';
import { simulatedHosts } from './hosts.js';

const command = new Command().argument('<url>');
for (const flag of [...healthFlags(), ...workerFlags()]) command.addOption(flag);
const [url = ''] = command.parse().args;
await runWorker(command.opts<WorkerOptions>(), new AbortController().signal, simulatedHosts(url));
