import { kubeadmHostOn } from '../../adapters/kubeadm/ssh-hosts.js';
import { fileOfSysctl } from '../../domain/node/items.js';
import { FOLDER, helpersFor, testKeptChanges } from '../kubeadm/kept-changes-contract.js';
import { targetOf } from './harness.js';

// Each network namespace has its own.
const BACKLOG = 'net.core.somaxconn';

export function keptChangeTests({ lab, newWorker }) {
  let labHost, host;
  const helpers = helpersFor(() => ({
    host,
    node: { name: labHost.name, address: labHost.address, roles: ['worker'] },
  }));
  const contract = (title, body) =>
    test(title, () => newWorker().withHost(targetOf(labHost), (remote) => body((host = kubeadmHostOn(remote)))));
  const startsOf = (name) => labHost.run(`cat /run/${name}-starts`);

  beforeAll(async () => {
    const unit = (name) => [
      `/etc/systemd/system/${name}.service`,
      `[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/sh -c 'cat ${FOLDER}/${name} >>/run/${name}-starts'\n`,
    ];
    // Stands in for a kubelet that is well, which is all that the timer asks of a worker node.
    const kubelet = ['/etc/systemd/system/kubelet.service', '[Service]\nExecStart=/bin/sleep infinity\n'];
    labHost = await lab().startHost({
      systemd: true,
      files: Object.fromEntries([kubelet, ...['reader', 'bystander'].map(unit)]),
    });
    await labHost.run(
      'mkdir /var/lib/kubelet; echo healthzPort: 0 >/var/lib/kubelet/config.yaml; systemctl start kubelet',
    );
  });

  testKeptChanges(contract, helpers);

  contract(
    'a put-back restarts only what read a changed file, and gives a sysctl its value again',
    async ({ os, node, changes }) => {
      const readers = ['reader', 'bystander'].map((process) => ({ process, path: `${FOLDER}/${process}` }));
      for (const { process, path } of readers) {
        await os.files.write(path, 'old\n');
        await os.services.restart(process);
      }
      const backlog = () => labHost.run(`cat ${fileOfSysctl(BACKLOG)}`);
      const original = await backlog();
      await helpers.keep('host', [...readers.map(({ path }) => path), fileOfSysctl(BACKLOG)], { readers });
      await node.setKernel([{ kind: 'sysctl', name: BACKLOG, value: '777' }]);
      await os.files.write(readers[0].path, 'new\n');
      await os.services.restart('reader');
      expect(await backlog()).toBe('777\n');

      await changes.putBack('host', 'broken');
      expect([await startsOf('reader'), await startsOf('bystander'), await backlog()]).toEqual([
        'old\nnew\nold\n',
        'old\n',
        original,
      ]);
      await changes.forget('host');
    },
  );

  contract('a host says what it has, and its fingerprint changes with that alone', async ({ os, node }) => {
    const [path, folder] = [`${FOLDER}/watched`, `${FOLDER}/hashed`];
    await os.files.write(path, 'one');
    await os.files.write(`${folder}/file`, 'one');
    const kernel = [`sysctl:${BACKLOG}`, 'sysctl:vm.no_such_thing', 'module:no_such_module'];
    const query = {
      texts: [path, '/none'],
      hashes: [folder],
      kernel,
      packages: ['apt', 'absent'],
      services: ['absent'],
    };
    const seen = await node.observe(query);
    expect([seen.texts, seen.kernel, Object.keys(seen.hashes), Object.keys(seen.packages), seen.enabled]).toEqual([
      { [path]: 'one' },
      { [kernel[0]]: expect.stringMatching(/^\d+$/) },
      [`${folder}/file`],
      ['apt'],
      [],
    ]);

    const fingerprints = [await node.fingerprint(query)];
    for (const edit of [
      'touch /etc/other',
      `printf two >${path}`,
      `rm ${folder}/file`,
      `echo 778 >${fileOfSysctl(BACKLOG)}`,
      'apt-mark hold apt',
    ]) {
      await labHost.run(edit);
      fingerprints.push(await node.fingerprint(query));
    }
    expect([fingerprints[1], new Set(fingerprints).size]).toEqual([fingerprints[0], 5]);
  });
}
