import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { cacheFolder } from '../../adapters/programs/cache.js';
import { ENROLLED_HOSTS, newEnrolledHost } from '../../domain/gateway/enrolled-host.js';
import { HOST_GATEWAYS } from '../../domain/gateway/host-gateway.js';
import { SOFTWARES } from '../../domain/software/schema.js';
import { withProxy } from '../../lab/api-proxy.js';
import { run } from '../../lab/hosts/command.js';
import { CLI, isolatedEnv } from '../support/cli.js';
import { eventually } from '../support/eventually.js';
import { runEnrollScript, startGateway, untilConnected } from '../support/gateway.js';
import { useInstallation } from '../support/installation.js';
import { nodeList } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { PrivateRegistry, putSecret } from '../support/private-servers.js';
import { BriskCluster, PATIENTLY } from './brisk-cluster.js';
import { shareCluster } from './shared-cluster.js';

const workerEnv = { METALFLOW_CACHE_DIR: cacheFolder() };
const SOON = { timeoutMs: 180_000, intervalMs: 200 };

// It keeps a backup under way until the gateway has been killed.
const HELD_TAR = `#!/bin/sh
touch /run/tar-is-held
while [ -e /run/tar-is-held ]; do sleep 0.2; done
exec /usr/bin/tar "$@"
`;

// Helm waits for the hook, so the gateway can be killed inside Helm.
const CHART = {
  'templates/note.yaml': '{ apiVersion: v1, kind: ConfigMap, metadata: { name: from-chart } }',
  'templates/hook.yaml': `apiVersion: batch/v1
kind: Job
metadata: { name: hook, annotations: { helm.sh/hook: 'pre-install,pre-upgrade' } }
spec:
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers: [{ name: hook, image: {{ .Values.image }}, command: [sleep, '8'] }]`,
};

describeWithKubernetesLab('two sites with the same private addresses, two gateways and two workers', () => {
  const kubernetes = useKubernetesLab();
  const [gateways, inTurn] = [[], pLimit(1)];
  let folder, charts, north, south;
  const m = useInstallation(async () => {
    folder = await mkdtemp(join(tmpdir(), 'backups-'));
    return { worker: ['--backup-dir', folder], workerEnv };
  });
  const { chapter } = shareCluster(() => north);
  afterAll(async () => {
    await Promise.all([charts?.stop(), ...gateways.map((gateway) => gateway.kill())]);
    await rm(folder, { recursive: true, force: true });
  });

  const nodeOf = async (cluster) => (await cluster.read()).status.nodes[0];
  const untilTrue = (host, command) => eventually(() => host.run(command), SOON);

  /** Kills the gateway that holds this cluster's host, and starts it again. */
  async function killGatewayOf({ master }) {
    const holder = await eventually(async () => {
      const { status } = await untilConnected(m.api, master);
      const { spec } = await m.api.get(HOST_GATEWAYS, { name: status.gateway });
      return gateways.find(({ address }) => address === spec.peerAddress);
    }, SOON);
    await inTurn(() => holder.kill().then(() => holder.start()));
  }

  chapter('are built: one behind NAT on a host that was installed twice, and one in the warehouse', async () => {
    const { lab } = kubernetes();
    await m.startWorker(['--backup-dir', folder], workerEnv);
    await putSecret(m.api, 'ssh-key-secret', { id_rsa: lab.privateKey });
    while (gateways.length < 2) gateways.push(await startGateway(m, lab.segment.gateway));
    const [shipped, staged] = await Promise.all([
      kubernetes().startNode({ on: await lab.addSite(), serial: 'NORTH' }),
      kubernetes().startNode({ serial: 'SOUTH' }),
    ]);
    south = await new BriskCluster(m, kubernetes(), 'south', staged).create({ masters: nodeList({ cp: staged }) });

    const { stdout: script } = await m.cli(['enroll']);
    await runEnrollScript(shipped, script);
    await eventually(async () => expect((await m.cli(['hosts'])).stdout).toMatch(/NORTH +connected/), SOON);
    await shipped.wipe();
    await runEnrollScript(shipped, script);
    await eventually(async () => expect((await m.cli(['hosts'])).stdout).toContain('in doubt'), SOON);
    north = await new BriskCluster(m, kubernetes(), 'north', shipped).create({
      masters: [{ cp: { serial: 'NORTH' } }],
    });
    await north.reaches('HostInDoubt');
    expect(await m.cli(['trust', 'north', 'cp', '--yes'])).toMatchObject({ code: 0 });
    await Promise.all([north.reaches('Ready', { pass: ['HostInDoubt'] }), south.reaches('Ready')]);
    await south.kubectl('create configmap stock --from-literal=site=south');
    await north.kubectl('create configmap stock --from-literal=site=north');
  });

  chapter("the warehouse's cluster begins to call with no restart, and still works with no gateway", async () => {
    const host = south.master;
    const processes = () => host.run('pidof kubelet containerd etcd kube-apiserver');
    const before = await processes();
    const twin = { key: await host.hostKey(), hardware: { macs: ['02:00:00:00:00:01'], serial: 'TWIN' } };
    await m.api.create(ENROLLED_HOSTS, newEnrolledHost('default', twin));
    await south.edit((spec) => (spec.ssh = { callHome: true }));
    await south.reaches('HostKeyShared');
    // A session that was opened under the old key would last for another minute.
    await host.run('rm /etc/ssh/ssh_host_* && ssh-keygen -A && systemctl kill ssh && systemctl restart ssh');
    await south.askToRetry();
    await south.reaches('HostKeyChanged', { pass: ['HostKeyShared'] });
    expect(await m.cli(['trust', 'south', 'cp', '--yes'])).toMatchObject({ code: 0 });
    await south.reaches('Ready', { pass: ['HostKeyChanged'] });
    expect((await m.cli(['hosts'])).stdout).toMatch(/default\/south\/cp +SOUTH +connected/);
    expect(await processes()).toBe(before);

    await Promise.all(gateways.map((gateway) => gateway.kill()));
    expect(await m.cli(['exec', 'south', '--', 'true'])).toMatchObject({ code: 0 });
    expect((await m.cli(['exec', 'north', '--', 'true'])).code).not.toBe(0);
    await Promise.all(gateways.map((gateway) => gateway.start()));
  });

  async function shipSouth() {
    const site = await kubernetes().lab.addSite();
    await site.delay(20);
    await south.master.kill();
    south.master.moveTo(site);
    await south.master.start();
    expect(south.master.address).toBe(north.master.address);
    await eventually(async () => {
      await south.reaches('Ready');
      expect((await south.get('node cp')).status.addresses[0].address).toBe(north.master.address);
    }, PATIENTLY);
    expect(await nodeOf(south)).toMatchObject({ address: north.master.address, addressSource: 'call' });
  }

  async function installSoftwareAndChart() {
    const postinst = 'echo ran >>/var/log/till; until [ -e /run/go-on ]; do sleep 0.2; done';
    await kubernetes().lab.packages.add({ name: 'till', version: '1.0', scripts: { postinst } });
    const metadata = { namespace: 'default', name: 'till', labels: { cluster: 'north' } };
    await m.api.create(SOFTWARES, { metadata, spec: { masterSoftware: ['till'] } });
    await untilTrue(north.master, 'test -e /var/log/till');
    await killGatewayOf(north);
    await north.master.run('touch /run/go-on');
    await m.reaches(SOFTWARES, metadata, 'Ready', SOON);
    expect(await north.master.readFile('/var/log/till')).toBe('ran\n');

    charts = await new PrivateRegistry().start();
    await putSecret(m.api, 'charts', charts.login);
    const { chart } = await charts.pushChart('shop', '1.0.0', CHART);
    const values = { image: kubernetes().toolboxImage };
    await north.edit(
      (spec) => (spec.kubeadm.charts = { shop: { chart, version: '1.0.0', secretName: 'charts', values } }),
    );
    await untilTrue(north.master, 'kubectl --kubeconfig /etc/kubernetes/admin.conf get job hook');
    await killGatewayOf(north);
    await north.reaches('Ready');
    expect(await north.kubectl('get configmaps -o name')).toContain('from-chart');
  }

  chapter('one is shipped to the same address, while the other takes a Software and a chart', async () => {
    await Promise.all([shipSouth(), installSoftwareAndChart()]);
    expect((await south.master.attempt('test -e /var/log/till')).code).toBe(1);
  });

  chapter('a backup outlasts the death of its gateway', async () => {
    await south.master.writeFile('/usr/local/bin/tar', HELD_TAR, 0o755);
    await south.edit((spec) => (spec.kubeadm.backup = { schedule: '* * * * *' }));
    await untilTrue(south.master, 'test -e /run/tar-is-held');
    await killGatewayOf(south);
    expect((await south.status()).lastBackup).toBeUndefined();
    await south.master.run('rm /usr/local/bin/tar /run/tar-is-held');
    await eventually(async () => {
      const { identity, lastBackup } = await south.status();
      expect(lastBackup?.name).toMatch(/^scheduled/);
      const copy = join(folder, 'default', 'south', identity.replace('sha256:', ''), lastBackup.name);
      expect(await run(['tar', '-tzf', copy])).toContain('ca.crt');
    }, SOON);
  });

  chapter('metalflow proxy serves kubectl for each', async () => {
    for (const name of ['north', 'south']) {
      // Its gateway may be the one that was killed, and a host pauses for up to 45 s before it calls again.
      await eventually(async () => expect(await m.cli(['exec', name, '--', 'true'])).toMatchObject({ code: 0 }), SOON);
      const stock = await withProxy([process.execPath, CLI, 'proxy', name], isolatedEnv(m.env), (kubeconfig) =>
        m.kubectl(['--kubeconfig', kubeconfig, 'get', 'configmap', 'stock', '-o', 'jsonpath={.data.site}']),
      );
      expect(stock).toMatchObject({ code: 0, stdout: name });
    }
  });
});
