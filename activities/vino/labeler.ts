import { setTimeout as sleep } from 'node:timers/promises';
import { preferredAddress } from '../../domain/network/address.js';
import { NODES } from '../../domain/resource/builtin.js';
import { messageOf } from '../../domain/resource/problem.js';
import { bridgePatch } from '../../domain/vino/bridge-label.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { addressesOf } from './interface-addresses.js';

// Looking at an interface costs nothing. The API server is asked only after a change, or to undo someone's edit.
const LOOK_EVERY_MS = 2_000;
const CONFIRM_EVERY_MS = 600_000;

export interface Labeler {
  api: KubeApi;
  node: string;
  interfaceName: string;
  log: (line: string) => void;
}

/** Keeps a bridge's address on its Node until `stop`. While the bridge has none, the last one stays. */
export async function keepNodeLabelled(labeler: Labeler, stop: AbortSignal): Promise<void> {
  const { node, interfaceName, log } = labeler;
  let confirmed: { address: string; at: number } | undefined;
  let lastLine = '';
  const say = (line: string): void => {
    if (line !== lastLine) log((lastLine = line));
  };

  while (!stop.aborted) {
    try {
      const address = preferredAddress(await addressesOf(interfaceName));
      if (!address) say(`Waiting for interface ${interfaceName} to have an address that is not link-local.`);
      else if (address !== confirmed?.address || performance.now() - confirmed.at > CONFIRM_EVERY_MS) {
        confirmed = undefined;
        await report(labeler, address);
        confirmed = { address, at: performance.now() };
        say(`Node ${node} has the bridge address ${address}.`);
      }
    } catch (error) {
      say(`Cannot label node ${node}, and will try again: ${messageOf(error)}`);
    }
    await sleep(LOOK_EVERY_MS, undefined, { signal: stop }).catch(() => undefined);
  }
}

async function report({ api, node: name }: Labeler, address: string): Promise<void> {
  const node = await api.get(NODES, { name });
  if (!node) throw new Error('there is no such Node.');
  const patch = bridgePatch(node, address);
  if (patch) await api.patch(NODES, { name }, patch);
}
