import { isApiReady, openCluster } from '../../activities/kubeadm/cluster-access.js';
import { runningClusterOf } from '../../activities/kubeadm/running-cluster.js';
import { initConfig, runningNodeConfig } from '../../domain/kubeadm/config.js';
import { parseKubeProxy } from '../../domain/kubeadm/gate/kube-proxy.js';
import { crashingPod } from '../../domain/kubeadm/gate/node-health.js';
import { lacksHardwareNote } from '../../domain/kubeadm/hosts/hardware.js';
import { installStateOf } from '../../domain/kubeadm/hosts/install-state.js';
import { withAccepted } from '../../domain/kubeadm/state/accepted.js';
import { KUBELET_CONFIG, manifestPath, STATIC_PODS } from '../../domain/node/paths.js';
import { isReady, NODES } from '../../domain/resource/builtin.js';
import { sshTargetOf } from '../../domain/ssh/target.js';
import { FOLDER, helpersFor, testKeptChanges } from './kept-changes-contract.js';

const API_MANIFEST = manifestPath('kube-apiserver');

/**
 * What the kubeadm installer counts on in a host. `open` gives a Provisioning with one node that is Ready, and the way
 * to that node. Each test leaves the node as it was.
 */
export function testHostContract(chapter, open) {
  let cluster, node, host;
  const contract = (title, body) =>
    chapter(title, async () => {
      const { provisioning, hosts } = await open();
      cluster = {
        ...runningClusterOf(provisioning),
        server: provisioning.status.kubeadm.server.replace('https://', ''),
      };
      [node] = cluster.masters;
      await hosts.withHost(sshTargetOf(cluster, node), async (found) => {
        host = found;
        // The spec does not say that a new cluster encrypts its Secrets.
        cluster.settings = withAccepted(cluster.settings, (await report()).record.accepted);
        await body(host);
      });
    });

  const helpers = helpersFor(() => ({ host, node }));
  const { keep, report, text, until } = helpers;
  const configWith = (edit = () => {}, make = runningNodeConfig) => {
    const settings = structuredClone(cluster.settings);
    edit(settings.config);
    return make(
      { ...cluster, settings },
      { name: node.name, ip: node.address, controlPlane: true, ranInit: true },
      settings.version,
    );
  };

  contract('files are written once, listed and removed', async ({ os: { files } }) => {
    const path = `${FOLDER}/it's a $file`;
    expect([await files.read(path), await files.write(path, 'one'), await files.write(path, 'one')]).toEqual([
      undefined,
      true,
      false,
    ]);
    expect([await text(path), await files.list([FOLDER, path, '/none'])]).toEqual(['one', [{ path, size: 3 }]]);
    await files.remove([FOLDER, '/none']);
    expect(await files.list([FOLDER])).toEqual([]);
  });

  contract(
    'a package is installed once, and a service that runs is left alone',
    async ({ os: { packages, services } }) => {
      expect((await packages.ensure([{ name: 'hello' }])).changes).toEqual([
        expect.stringMatching(/^installed hello /),
      ]);
      expect((await packages.ensure([{ name: 'hello' }])).changes).toEqual([]);
      const before = (await host.node.health()).kubelet;
      await services.enable('kubelet');
      expect([await services.isRunning('kubelet'), await services.isRunning('absent')]).toEqual([true, false]);
      expect((await host.node.health()).kubelet.startedAt).toBe(before.startedAt);
    },
  );

  contract('a master reports what it is, and that it is well', async () => {
    const found = await report();
    const { version } = cluster.settings;
    expect(installStateOf(found, cluster)).toBe('member');
    expect(found).toMatchObject({
      ranInit: true,
      changes: [],
      record: { serial: 1 },
      versions: { kubeadm: version, kubelet: version, apiserver: version },
    });
    const { kubelet, containerd, pods } = await host.node.health();
    expect([kubelet.answers, containerd.running, ...STATIC_PODS.map((name) => pods[name].running)]).not.toContain(
      false,
    );
    for (const stale of [true, false])
      expect(await host.etcd.members({ stale })).toMatchObject([{ name: node.name, ip: node.address, healthy: true }]);
    expect(await host.move.etcdPeers()).toEqual({
      peers: [{ name: node.name, host: node.address, port: 2380 }],
      hasRedirects: false,
    });
    expect(lacksHardwareNote(found)).toBe(false);
    const { member, hardwareNote, system } = found;
    expect(await host.node.identify()).toMatchObject({ member, hardwareNote, system: { hardware: system.hardware } });
    expect((await host.node.kubeProxyHealth('127.0.0.1:10256')).complaint).toBeUndefined();
  });

  contract(
    'kubeadm refuses an unknown setting, and makes from the present ones the files that are there',
    async ({ kubeadm }) => {
      expect(await kubeadm.validate(configWith(undefined, initConfig))).toBeUndefined();
      expect(
        await kubeadm.validate(configWith((config) => (config.KubeletConfiguration.maxPodz = 1), initConfig)),
      ).toContain('unknown field "maxPodz"');
      const files = {
        ...(await kubeadm.render(configWith(), 'kubelet')),
        ...(await kubeadm.render(configWith(), 'controlPlane')),
      };
      expect(Object.keys(files)).toEqual([KUBELET_CONFIG, ...STATIC_PODS.map(manifestPath)]);
      for (const [path, made] of Object.entries(files)) expect(await text(path)).toBe(made);
      const bogus = configWith((config) => (config.KubeProxyConfiguration.mode = 'bogus'));
      expect(parseKubeProxy(await kubeadm.renderKubeProxy(bogus), 'd1').data['config.conf']).toContain('mode: bogus');
    },
  );

  testKeptChanges(contract, helpers);

  contract('a service that does not start again does not keep a change open', async ({ os, changes }) => {
    const dropIn = '/etc/systemd/system/kubelet.service.d/broken.conf';
    await keep('kubelet', [KUBELET_CONFIG]);
    await os.files.write(KUBELET_CONFIG, `${await text(KUBELET_CONFIG)}# edited\n`);
    await os.files.write(dropIn, '[Service]\nExecStartPre=/bin/false\n');
    await changes.putBack('kubelet', 'broken');
    expect((await report()).changes).toMatchObject([{ state: 'failed', replaced: [] }]);
    await os.files.remove([dropIn]);
    await os.services.restart('kubelet');
    await changes.forget('kubelet');
  });

  contract('a kubelet that exits says why, while its Node still reads Ready', async ({ os, kubeadm, changes }) => {
    const bad = await kubeadm.render(
      configWith((config) => (config.KubeletConfiguration.imageGCHighThresholdPercent = 70)),
      'kubelet',
    );
    await keep('kubelet', [KUBELET_CONFIG]);
    await os.files.write(KUBELET_CONFIG, bad[KUBELET_CONFIG]);
    await os.services.restart('kubelet');
    const exited = { running: false, answers: false, lastLog: expect.stringContaining('must be less than') };
    await until(async () => expect((await host.node.health()).kubelet).toMatchObject(exited));
    expect(isReady(await (await openCluster(host)).cluster.get(NODES, node))).toBe(true);
    await until(async () => expect((await host.node.health()).kubelet.restarts).toBeGreaterThan(0));

    await changes.putBack('kubelet');
    await until(async () =>
      expect((await host.node.health()).kubelet).toMatchObject({ running: true, answers: true, restarts: 0 }),
    );
    await changes.forget('kubelet');
  });

  contract(
    'an API server with an unknown flag keeps exiting, and its old manifest brings it back under a kubelet that never reached it',
    async ({ os, kubeadm, changes }) => {
      const apiServer = { extraArgs: [{ name: 'event-tll', value: '2h' }] };
      const bad = await kubeadm.render(
        configWith((config) => (config.ClusterConfiguration.apiServer = apiServer)),
        'controlPlane',
      );
      const { now } = await host.node.health();
      await keep('controlPlane', [API_MANIFEST]);
      await os.files.write(API_MANIFEST, bad[API_MANIFEST]);
      await kubeadm.restartPods(['kube-apiserver'], true);
      await until(async () =>
        expect(crashingPod(await host.node.health(), ['kube-apiserver'], now)).toContain('unknown flag: --event-tll'),
      );
      expect([await isApiReady(host), (await host.etcd.members())[0].healthy]).toEqual([false, true]);

      await changes.putBack('controlPlane');
      await until(async () => expect(await isApiReady(host)).toBe(true));
      await changes.forget('controlPlane');
    },
  );
}
