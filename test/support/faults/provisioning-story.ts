import { BARE_METAL_HOSTS } from '../../../domain/hosts/bare-metal-host.js';
import { HOST_RECORDS } from '../../../domain/hosts/host-record.js';
import { PROVISIONINGS } from '../../../domain/provisioning/schema.js';
import { CONFIG_MAPS, JOBS, SECRETS } from '../../../domain/resource/builtin.js';
import { newHost, newSite } from '../provisioning.js';
import type { Subject } from './campaign.js';
import { listAll } from './lane.js';

/** A KUD cluster of two nodes. Its edit swaps the worker's host for one that a selector picks. */
export const provisioningStory =
  (m): Subject =>
  async () => {
    const site = await newSite(m);
    const { namespace, ref } = site;
    const names = { [namespace]: 'site' };
    const hosts = {};
    for (const name of ['first', 'second', 'spare']) {
      const host = (hosts[name] = await site.addHost({ labels: { [namespace]: name } }, { ...newHost(), name }));
      for (const mac of [host.mac, host.mac.replaceAll(':', '-')]) names[mac] = `mac of ${name}`;
      names[host.address] = `address of ${name}`;
    }

    return {
      type: PROVISIONINGS,
      ref,
      names,
      create: () => site.apply({ masters: { cp: hosts.first }, workers: { w1: hosts.second } }),
      edit: () => site.apply({ masters: { cp: hosts.first }, workers: { w2: { selector: { [namespace]: 'spare' } } } }),
      reactions: { Installing: () => site.endJob() },
      objects: async () => [
        ...(await listAll(m.api, [PROVISIONINGS, BARE_METAL_HOSTS, CONFIG_MAPS, SECRETS, JOBS], { namespace })),
        ...(await listAll(m.api, [HOST_RECORDS], {}, ({ spec }) => spec.host?.namespace === namespace)),
      ],
    };
  };
