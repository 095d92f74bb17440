import { IP_POOLS } from '../../../domain/ipam/pool.js';
import { DAEMON_SETS, NODES, PODS, SECRETS } from '../../../domain/resource/builtin.js';
import { VM_HOSTS } from '../../../domain/vino/host-objects.js';
import { VINOES } from '../../../domain/vino/schema.js';
import { RUNTIME, Site } from '../vino/site.js';
import { currentNetwork, nodeSet } from '../vino/specs.js';
import type { Subject } from './campaign.js';
import { listAll } from './lane.js';

/** Two VMs on one host. The edit drops one and adds another, for which the builder has to be restarted. */
export const vinoStory =
  (m, nodes): Subject =>
  async () => {
    const site = await new Site(m, nodes()).prepare(['a']);
    const { n, ref } = site;
    let staleBuilder;
    const isOwn = ({ metadata: { name } }) =>
      name.startsWith(`${ref.namespace}-`) || [site.poolName.name, site.host('a')].includes(name);

    return {
      type: VINOES,
      ref,
      names: {
        [ref.namespace]: 'site',
        [`10.${n}`]: 'subnet',
        [`ippool-10-${n}`]: 'pool',
        [currentNetwork(n).macPrefix.slice(0, 14)]: 'macs',
      },
      create: () => site.create({ nodes: [nodeSet({ count: 2 })] }),
      edit: () => site.edit({ nodes: [nodeSet({ bmhLabels: { role: 'worker' } }), nodeSet({ name: 'master' })] }),
      reactions: {
        async BuilderRestartNeeded() {
          staleBuilder ??= await nodes().podOn(site.host('a'));
          await m.api.delete(PODS, staleBuilder.metadata);
        },
      },
      objects: async () => [
        ...(await listAll(m.api, [VINOES], { namespace: ref.namespace })),
        ...(await listAll(m.api, [DAEMON_SETS, IP_POOLS, SECRETS, VM_HOSTS], { namespace: RUNTIME }, isOwn)),
        ...(await listAll(m.api, [NODES], {}, isOwn)),
      ],
    };
  };
