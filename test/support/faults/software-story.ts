import { HOST_RECORDS } from '../../../domain/hosts/host-record.js';
import { CONFIG_MAPS, SECRETS } from '../../../domain/resource/builtin.js';
import { secretData } from '../../../domain/resource/secret-data.js';
import { hostKeyHash } from '../../../domain/software/host-status.js';
import { SOFTWARES } from '../../../domain/software/schema.js';
import type { Subject } from './campaign.js';
import { listAll } from './lane.js';

const JOURNAL = '/var/log/maintainer-scripts';

/** Packages that write down each run of their scripts. */
export async function addStoryPackages(lab) {
  for (const [name, version] of [
    ['alpha', '1.0'],
    ['alpha', '2.0'],
    ['beta', '1.0'],
  ]) {
    const note = (script) => `echo ${name} ${version} ${script} "$1" >>${JOURNAL}`;
    await lab.packages.add({ name, version, scripts: { postinst: note('postinst'), prerm: note('prerm') } });
  }
}

/** Two packages on a real host. The edit upgrades one and removes the other. */
export const softwareStory =
  (m, lab): Subject =>
  async () => {
    const [host, namespace] = await Promise.all([lab().startHost(), m.newNamespace()]);
    const ref = { namespace, name: 'edge' };
    const key = secretData({ id_rsa: lab().privateKey });
    await m.api.create(SECRETS, { metadata: { namespace, name: 'ssh-key-secret' }, data: key });
    await m.api.create(CONFIG_MAPS, {
      metadata: { namespace, name: 'edge-configmap' },
      data: { MASTER_cp: host.address },
    });
    const hostKey = await host.hostKey();

    const install = (masterSoftware) => m.api.apply(SOFTWARES, { metadata: ref, spec: { masterSoftware } });

    // A step that is repeated after its work was done rightly says that it changed nothing.
    const withoutHostMessages = (software) => {
      for (const result of software.status.hosts) delete result.message;
      return software;
    };

    return {
      type: SOFTWARES,
      ref,
      names: {
        [namespace]: 'site',
        [host.address]: 'address',
        [host.address.replaceAll('.', '-')]: 'address',
        [hostKey]: 'host key',
        [hostKeyHash(hostKey)]: 'hash of the host key',
      },
      create: () => install([{ alpha: { version: '1.0' } }, 'beta']),
      edit: () => install([{ alpha: { version: '2.0' } }, { beta: { state: 'absent' } }]),
      objects: async () => [
        ...(await listAll(m.api, [SOFTWARES], { namespace })).map(withoutHostMessages),
        ...(await listAll(m.api, [HOST_RECORDS], {}, ({ spec }) => spec.endpoint === `${host.address}:22`)),
      ],
      facts: async () => ({
        scripts: await host.readFile(JOURNAL),
        aptRuns: Number(await host.run('grep -c ^Start-Date /var/log/apt/history.log')),
      }),
    };
  };
