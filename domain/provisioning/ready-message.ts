import { count, listSome } from '../resource/text.js';
import type { Cluster } from './cluster.js';
import type { NodeStatus } from './schema.js';

export function readyMessage({ name, nodes }: Cluster): string {
  const named = (state: NodeStatus['state']): string =>
    listSome(nodes.filter((node) => node.state === state).map((node) => node.name));
  const [reimaged, down, unavailable] = [named('Reimaged'), named('NotReady'), named('Unavailable')];
  return [
    `${name} is installed on ${count(nodes.length, 'node')}.`,
    reimaged && `Re-imaged since: ${reimaged}; \`metalflow reprovision\` installs again.`,
    down && `Not ready at the last look: ${down}; status.nodes says why.`,
    unavailable && `Unavailable now: ${unavailable}; status.nodes says why.`,
  ]
    .filter(Boolean)
    .join(' ');
}
