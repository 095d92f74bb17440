import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { cacheFolder } from '../../adapters/programs/cache.js';
import { EVENTS } from '../../domain/resource/builtin.js';
import { eventually } from '../support/eventually.js';
import { Installation } from '../support/installation.js';
import { nodeList } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { backUpNow, debianTool, PrivateRegistry, putSecret, S3Server } from '../support/private-servers.js';
import { BriskCluster, PATIENTLY } from './brisk-cluster.js';
import { shareCluster } from './shared-cluster.js';
import { killWorker } from './bad-edits.js';
import { NETWORK_CHART } from './network-chart.js';

const TOKEN = 'a-value-from-the-secret';
const QUICKLY = { ...PATIENTLY, intervalMs: 200 };

describeWithKubernetesLab('a production site on containerd 1.6 and 2', () => {
  const site = useKubernetesLab();
  const { chapter, aside } = shareCluster(() => cluster);
  let m, cp, w1, cluster, images, charts, s3, key, chart;
  afterAll(() => Promise.all([m, images, charts, s3].map((each) => each?.stop())));

  async function startManagement() {
    m = await new Installation().start({ workerEnv: { METALFLOW_CACHE_DIR: cacheFolder() } });
    await putSecret(m.api, 'images', images.login);
    await putSecret(m.api, 'charts', charts.login);
    await putSecret(m.api, 's3', s3.login);
    await putSecret(m.api, 'values', { 'values.yaml': `token: ${TOKEN}` });
  }

  function applyManifests() {
    const values = {
      ...{
        image: site().toolboxImage,
        hookImage: site().toolboxImage,
        proxyImage: 'registry.lab/k8s/kube-proxy:v1.34.3',
      },
      ...{ host: '{apiHost}', port: '{apiPort}', pods: '{podSubnet}' },
    };
    const network = {
      chart,
      version: '1.0.0',
      namespace: 'network',
      secretName: 'charts',
      valuesSecretName: 'values',
      values,
    };
    const kubeadm = {
      ...{ network: 'none', kubeProxy: false, encryptSecrets: true, charts: { network } },
      registries: { [images.host]: { secretName: 'images' }, 'docker.io': { mirrors: [`https://${images.host}/hub`] } },
      backup: { schedule: '0 3 1 1 *', s3: { url: s3.url(), secretName: 's3' }, encryptTo: [key.recipient] },
    };
    cluster = new BriskCluster(m, site(), 'production', cp);
    return cluster.create({ masters: nodeList({ cp }), workers: nodeList({ w1 }), kubeadm });
  }

  const editChart = (change) => cluster.edit(({ kubeadm }) => void change(kubeadm.charts.network));
  const statuses = async () =>
    (await cluster.get('-n network secrets -l owner=helm')).items
      .map(({ metadata }) => metadata.labels)
      .sort((a, b) => a.version - b.version)
      .map(({ status }) => status);
  async function killAt(status) {
    await eventually(async () => expect((await statuses()).at(-1)).toBe(status), QUICKLY);
    await m.worker.kill();
    expect((await statuses()).at(-1)).toBe(status);
    await m.worker.start();
  }
  const says = (words) =>
    eventually(async () => expect(JSON.stringify((await cluster.read()).status?.conditions)).toContain(words), QUICKLY);
  const homes = () => readdirSync('/tmp').filter((name) => name.startsWith('metalflow-helm-'));

  /** The frozen registry keeps Helm in its pull. */
  async function killInPull(start) {
    charts.child.kill('SIGSTOP');
    await start();
    await eventually(() => expect(homes()).toHaveLength(1), QUICKLY);
    await m.worker.kill();
    await eventually(() => expect(homes()).toEqual([]));
    charts.child.kill('SIGCONT');
    await m.worker.start();
  }

  let pods = 0;
  async function expectPulls() {
    const names = [];
    for (const nodeName of ['cp', 'w1']) {
      for (const image of [`${images.host}/team/app:1`, 'mirrored:1']) {
        const metadata = { name: `pull-${++pods}` };
        const containers = [{ name: 'app', image, imagePullPolicy: 'Always' }];
        await cluster.apply({ apiVersion: 'v1', kind: 'Pod', metadata, spec: { nodeName, containers } });
        names.push(`pod/${metadata.name}`);
      }
    }
    await cluster.kubectl(`wait --for=condition=Ready --timeout=60s ${names.join(' ')}`);
  }

  async function expectNoSecretRecorded() {
    const recorded = JSON.stringify([await m.api.list(EVENTS), await cluster.read()]) + (await m.everythingRecorded());
    const encryptionKey = await cp.readFile('/etc/kubernetes/pki/encryption/key-1');
    for (const secret of [TOKEN, '-registry-password', s3.password, encryptionKey, btoa('robot:first-registry')])
      expect(recorded).not.toContain(secret);
  }

  chapter('becomes Ready through a chart that brings its network, with the worker killed at each stage', async () => {
    [cp, w1] = await Promise.all([site().startNode(), site().startNode({ system: 'debian-13-containerd-2' })]);
    images = await new PrivateRegistry().start(site().lab.segment.gateway);
    // On loopback, where no host can reach it.
    charts = await new PrivateRegistry().start();
    s3 = await new S3Server().start();
    key = s3.newAgeKey();
    for (const name of ['team/app', 'hub/library/mirrored']) await images.pushImage(site().lab, 'toolbox', name);
    ({ chart } = await charts.pushChart('network', '1.0.0', NETWORK_CHART));
    await startManagement();

    await killInPull(applyManifests);
    await killAt('pending-install');
    await says('Wait for the workloads of network');
    await killWorker(m);
    expect((await cluster.reaches('Ready')).kubeadm.encryptionKey).toBe('key-1');
    expect(await statuses()).toEqual([expect.stringMatching(/failed|superseded/), 'deployed']);
    expect(await cluster.kubectl('-n kube-system get daemonsets -o name')).toBe('');
    await cluster.deploy('web', 'w1');
    await cluster.deploy('client', 'cp');
    await cluster.expectToReach('client', 'web');
  });

  chapter('pulls from a private registry and through a mirror, also after a new password', async () => {
    const { items } = await cluster.get('nodes');
    expect(items.map(({ status }) => status.nodeInfo.containerRuntimeVersion).join()).toMatch(/:\/\/1\.6.*:\/\/2\./);
    await expectPulls();
    const before = await cluster.containersOf('-A');

    await putSecret(m.api, 'images', { ...images.login, password: 'wrong-registry-password' });
    expect((await cluster.reaches('RegistryLoginRefused')).state.message).toContain(
      `w1: The registry ${images.host} refuses`,
    );
    await expectPulls();

    images.setPassword('second-registry-password');
    const auths = { [images.host]: { auth: btoa(`robot:${images.password}`) } };
    await putSecret(m.api, 'images', { '.dockerconfigjson': JSON.stringify({ auths }), 'ca.crt': images.ca });
    await cluster.reaches('Ready', { pass: ['RegistryLoginRefused'] });
    await expectPulls();
    expect(await cluster.containersOf('-A')).toEqual(expect.arrayContaining(before));
    for (const host of [cp, w1]) expect(await host.run('stat -c %a /etc/containerd/config.toml')).toBe('600\n');
    await cluster.kubectl(
      `delete pods --wait=false ${Array.from({ length: pods }, (_, at) => `pull-${at + 1}`).join(' ')}`,
    );

    const bundle = s3.path('bundle.tar.gz');
    expect(await m.cli(['support-bundle', 'production', '-o', bundle])).toMatchObject({ code: 0 });
    expect(execFileSync('tar', ['-xzOf', bundle], { encoding: 'utf8', maxBuffer: 2 ** 28 })).not.toContain(
      '-registry-password',
    );
  });

  chapter(
    'rolls back an upgrade whose pod does not start, also when the worker is killed in the rollback',
    async () => {
      await editChart((network) => {
        network.timeout = '40s';
        network.values.image = 'registry.lab/missing:1';
      });
      await killAt('pending-rollback');
      const { message } = (await cluster.reaches('ChartRolledBack')).state;
      expect(message).toMatch(
        /release network[^]*The pod network\/network-\w+ is not ready \((ErrImagePull|ImagePullBackOff)\)/,
      );
      const after = await statuses();
      expect([after.at(-1), after.join().includes('pending')]).toEqual(['deployed', false]);

      await editChart((network) => {
        delete network.timeout;
        network.values.image = site().toolboxImage;
      });
      await cluster.reaches('Ready');
      expect(await statuses()).toEqual(after);
    },
  );

  aside('names a chart that does not exist, refused values, a wrong password and a missing bucket', async () => {
    const before = await statuses();
    await editChart((network) => (network.version = '2.0.0'));
    expect((await cluster.reaches('ChartNotFound')).state.message).toContain('Correct its chart or version');
    await editChart((network) => Object.assign(network, { version: '1.0.0', valuesSecretName: undefined }));
    expect((await cluster.reaches('ChartValuesRefused')).state.message).toContain('token is required');
    await putSecret(m.api, 'wrong', { ...charts.login, password: 'wrong-registry-password' });
    await editChart((network) => (network.secretName = 'wrong'));
    expect((await cluster.reaches('ChartLoginRefused')).state.message).toContain('Correct the Secret wrong');

    await editChart((network) => Object.assign(network, { secretName: 'charts', valuesSecretName: 'values' }));
    await cluster.edit(({ kubeadm }) => (kubeadm.backup.s3.url = s3.url('missing')));
    await cluster.reaches('Ready');
    expect((await backUpNow(cluster)).backupError).toContain('has no bucket missing. Create it');
    await cluster.edit(({ kubeadm }) => (kubeadm.backup.s3.url = s3.url()));
    await cluster.reaches('Ready');
    expect(await statuses()).toEqual(before);
  });

  chapter('comes back from the bucket after the loss of its master and of the management stack', async () => {
    await cluster.kubectl('create secret generic precious --from-literal=word=precious-secret-value');
    await eventually(async () => expect((await backUpNow(cluster)).backupError).toBeUndefined());
    const { identity } = await cluster.status();
    const opened = execFileSync(
      'sh',
      ['-c', '"$0" -d -i "$1" "$2" | tar -xzO snapshot.db', debianTool('age'), key.file, s3.objects().at(-1)],
      { maxBuffer: 2 ** 30 },
    );
    expect([opened.includes('/registry/secrets/default/precious'), opened.includes('precious-secret-value')]).toEqual([
      true,
      false,
    ]);
    expect((await m.cli(['backups', 'production'])).stdout).toMatch(
      /^ID +AGE +SIZE +PLACE\nscheduled-\w+ +\dm .* https:.*\.age\nscheduled-.* cp:/,
    );
    await expectNoSecretRecorded();

    await m.stop();
    await cp.wipe();
    await startManagement();
    await applyManifests();
    await cluster.reaches('BackupsExist');
    expect((await cp.attempt('command -v kubeadm')).code).not.toBe(0);

    const restore = (...more) => m.cli(['restore', 'production', '--from', 'latest', '--yes', ...more]);
    expect((await restore()).stderr).toContain('--age-key');
    expect((await restore('--age-key', s3.newAgeKey('other.key').file)).stderr).toContain('encrypted for another key');
    expect(await restore('--age-key', key.file, '--timeout', '15m')).toMatchObject({ code: 0 });
    expect((await cluster.reaches('Ready')).kubeadm.identity).toBe(identity);
    expect(atob((await cluster.get('secret precious')).data.word)).toBe('precious-secret-value');
    await cluster.expectToReach('client', 'web');
    await expectNoSecretRecorded();
  });

  aside("a backup of 400 MB raises the worker's memory by less than 100 MB", async () => {
    const pki = '/etc/kubernetes/pki/etcd';
    await cp.run(`set -e; value=$(head -c 1400000 /dev/urandom | base64 -w 0)
      for n in $(seq 290); do
        printf '{"key": "%s", "value": "%s"}' "$(echo ballast-$n | base64)" "$value" |
          curl -fsS -o /dev/null --cacert ${pki}/ca.crt --cert ${pki}/peer.crt --key ${pki}/peer.key --data-binary @- https://127.0.0.1:2379/v3/kv/put
      done`);
    const memory = () => Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${m.worker.pid}/status`, 'utf8'))[1]) * 1024;
    const before = memory();
    let most = before;
    const timer = setInterval(() => (most = Math.max(most, memory())), 100);
    const { backupError } = await backUpNow(cluster, PATIENTLY).finally(() => clearInterval(timer));
    const { size } = statSync(s3.objects().at(-1));
    console.log(`A backup of ${size} bytes took the worker from ${before} to ${most} bytes.`);
    expect([backupError, size > 400e6]).toEqual([undefined, true]);
    expect(most - before).toBeLessThan(100e6);
  });
});
