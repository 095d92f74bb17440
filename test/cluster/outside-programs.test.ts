import { join } from 'node:path';
import { cacheFolder } from '../../adapters/programs/cache.js';
import { KUBERNETES_VERSION, kubernetesRelease } from '../../lab/hosts/artifacts.js';
import { REGISTRY } from '../../lab/hosts/registry.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { nodeList } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { PrivateRegistry, putSecret } from '../support/private-servers.js';
import { installUpdateTools } from '../support/real-tools.js';
import { PATIENTLY } from './brisk-cluster.js';
import { shareCluster } from './shared-cluster.js';
import { ToldCluster } from './told-cluster.js';

const KEYRING = '/etc/apt/keyrings/kubernetes.asc';

const crd = (plural, fields) => ({
  ...{ apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' },
  metadata: { name: `${plural}.shop.test` },
  spec: {
    ...{ group: 'shop.test', scope: 'Namespaced', names: { plural, kind: `K${plural}` } },
    versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: objectWith(fields) } }],
  },
});
const objectWith = (fields) => ({
  type: 'object',
  properties: Object.fromEntries(fields.map((name) => [name, { type: 'string' }])),
});

/** `kinds` has the fields of each CRD. The chart makes one object of each. */
function shopChart(kinds) {
  const files = Object.entries(kinds).flatMap(([plural, fields]) => {
    const values = Object.fromEntries(fields.map((name) => [name, name]));
    const object = { apiVersion: 'shop.test/v1', kind: `K${plural}`, metadata: { name: 'one' }, ...values };
    return [
      [`crds/${plural}.yaml`, JSON.stringify(crd(plural, fields))],
      [`templates/${plural}.yaml`, JSON.stringify(object)],
    ];
  });
  return {
    ...Object.fromEntries(files),
    'values.yaml': 'probe: { periodSeconds: 1, httpGet: { port: 8080 } }',
    'templates/web.yaml': `apiVersion: apps/v1
kind: Deployment
metadata: { name: shop }
spec:
  selector: { matchLabels: { app: shop } }
  template:
    metadata: { labels: { app: shop } }
    spec:
      containers: [{ name: web, image: {{ .Values.image | quote }}, readinessProbe: {{ toJson .Values.probe }} }]`,
  };
}

describeWithKubernetesLab('one server with needrestart and unattended-upgrades', () => {
  const site = useKubernetesLab();
  const m = useInstallation({ workerEnv: { METALFLOW_CACHE_DIR: cacheFolder() } });
  const { chapter, aside } = shareCluster(() => solo);
  let host, solo, charts, expiredKey;
  afterAll(() => charts?.stop());

  const runningContainers = () =>
    eventually(
      async () => {
        const { items } = await solo.get('pods -l app=shop');
        expect(items.map(({ status }) => status.containerStatuses?.[0].ready)).toEqual([true]);
        return items[0].spec.containers[0];
      },
      { timeoutMs: 60_000, intervalMs: 1000 },
    );

  chapter('is installed with a chart that has a CRD', async () => {
    charts = await new PrivateRegistry().start();
    await putSecret(m.api, 'charts', charts.login);
    const { chart } = await charts.pushChart('shop', '1.0.0', shopChart({ shelves: ['a'] }));
    await charts.pushChart('shop', '2.0.0', shopChart({ shelves: ['a', 'b'], tills: ['c'] }));

    const contents = join(kubernetesRelease(KUBERNETES_VERSION).path, 'packages');
    const repository = await site().lab.addRepository('extended/v1.34', { contents, expiredKey: true });
    expiredKey = await repository.publicKey();
    await repository.renewKey();
    const url = `https://${REGISTRY}/extended/v{minor}/`;

    host = await site().startNode();
    await installUpdateTools(site().lab, host);
    const shop = { chart, version: '1.0.0', secretName: 'charts', values: { image: site().toolboxImage } };
    solo = await new ToldCluster(m, site(), 'shop', host).create({
      masters: nodeList({ solo: host }),
      kubeadm: { charts: { shop }, packageRepository: { url, keyUrl: `${url}Release.key` } },
    });
    await solo.expectToTake(() => undefined);
    expect((await solo.get('kshelves one')).a).toBe('a');
  });

  aside("takes the chart's next version with its CRDs, and loses a default that a null deletes", async () => {
    expect((await runningContainers()).readinessProbe.httpGet).toBeDefined();
    const probe = { httpGet: null, tcpSocket: { port: 8080 } };
    await solo.expectToTake(({ kubeadm: { charts: all } }) => {
      all.shop.version = '2.0.0';
      all.shop.values.probe = probe;
    });
    expect([(await solo.get('kshelves one')).b, (await solo.get('ktills one')).c]).toEqual(['b', 'c']);
    const { readinessProbe } = await runningContainers();
    expect([readinessProbe.httpGet, readinessProbe.tcpSocket]).toEqual([undefined, { port: 8080 }]);
  });

  aside('is patched with an expired key and beside unattended-upgrades, and needrestart restarts nothing', async () => {
    const { packages } = site().lab;
    const publish = async (version, scripts = undefined) => {
      await packages.add({
        name: 'till',
        version,
        files: { '/opt/till/version': version },
        scripts: { postinst: 'cp --remove-destination /usr/bin/tail /usr/sbin/tilld' },
      });
      await packages.add({ name: 'nightly', version, scripts });
    };
    await publish('1.0');
    await host.run(
      'set -e; apt-get update; apt-get install -y till nightly; systemd-run --unit till /usr/sbin/tilld -f /dev/null',
    );
    const processes = () => host.run("pgrep -x 'tilld|kubelet|containerd|etcd'");
    const before = await processes();

    await publish('2.0', { postinst: 'touch /run/at-work; while [ -e /run/at-work ]; do sleep 1; done' });
    await host.writeFile(
      '/etc/apt/apt.conf.d/60own',
      `Unattended-Upgrade { Origins-Pattern { "origin=Metalflow lab"; }; Package-Blacklist { "till"; }; Automatic-Reboot "true"; };\n`,
    );
    await host.writeFile(KEYRING, expiredKey);
    expect((await host.attempt('apt-get update')).stderr).toContain('EXPKEYSIG');
    await host.run('systemd-run --unit nightly unattended-upgrade');
    await eventually(() => host.run('test -e /run/at-work'), { timeoutMs: 90_000 });

    const patching = solo.expectToTake((spec) => (spec.os = { patchLevel: 'january' }));
    await Promise.race([
      patching,
      eventually(() => host.run("grep -rqs 'Waiting for a lock' /var/lib/metalflow/commands"), PATIENTLY),
    ]);
    await host.run('rm /run/at-work');
    expect(await patching).toContain('unattended-upgrades may reboot nodes too');

    expect(await host.run("dpkg-query -W -f '${Version} ' nightly till")).toBe('2.0 2.0 ');
    expect([await processes(), host.reboots]).toEqual([before, 0]);
    expect(await host.run('needrestart -b -r l')).toContain('NEEDRESTART-SVC: till.service');
    await host.run('apt-get -o APT::Update::Error-Mode=any update');
  });
});
