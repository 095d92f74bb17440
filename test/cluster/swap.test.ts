import { readFileSync } from 'node:fs';
import { EVENTS } from '../../domain/resource/builtin.js';
import { eventually } from '../support/eventually.js';
import { runEnrollScript, startGateway, untilConnected } from '../support/gateway.js';
import { useInstallation } from '../support/installation.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { backUpNow, putSecret, S3Server } from '../support/private-servers.js';
import { backdateSilence } from '../support/swaps.js';
import { killWorker } from './bad-edits.js';
import { BriskCluster, PATIENTLY } from './brisk-cluster.js';
import { failingItems, KNOWN_FAILURES } from './cis.js';
import { shareCluster } from './shared-cluster.js';

const SOON = { ...PATIENTLY, timeoutMs: 180_000 };
const entry = ({ address, mac }) => ({ address, 'mac-address': mac });

describeWithKubernetesLab('a site whose servers die', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const { chapter } = shareCluster(() => cluster);
  let cluster, s3, gateway, cp, w1, spare;
  afterAll(() => Promise.all([s3?.stop(), gateway?.kill()]));

  async function expectShutOut(host) {
    await host.start();
    await eventually(
      async () => expect((await host.attempt('systemctl is-enabled kubelet')).stdout).toBe('disabled\n'),
      SOON,
    );
    const isListed = ({ address }) => address === host.address;
    await eventually(
      async () => expect((await cluster.read()).status.leftBehind?.find(isListed)).toBeUndefined(),
      SOON,
    );
    await cluster.reaches('Ready');
    expect(await host.run('ctr -n k8s.io tasks list')).not.toContain('RUNNING');
  }

  chapter('is built, and backed up to a bucket', async () => {
    [cp, w1] = await site().startNodes(2);
    s3 = await new S3Server().start();
    const key = s3.newAgeKey();
    await putSecret(m.api, 's3', s3.login);
    await putSecret(m.api, 'age', { 'key.txt': readFileSync(key.file, 'utf8') });
    const backup = {
      ...{ schedule: '0 3 1 1 *', s3: { url: s3.url(), secretName: 's3' }, encryptTo: [key.recipient] },
      ...{ restoreOnReplace: true, ageKeySecretName: 'age' },
    };
    cluster = new BriskCluster(m, site(), 'shop', cp);
    await cluster.create({ masters: [{ cp: entry(cp) }], workers: [{ w1: entry(w1) }], kubeadm: { backup } });
    await cluster.reaches('Ready');
    await Promise.all([cluster.deploy('web', 'w1'), cluster.deploy('client', 'cp')]);
    await cluster.kubectl('create secret generic precious --from-literal=word=kept');
    expect((await backUpNow(cluster)).backupError).toBeUndefined();
  });

  chapter('restores nothing onto a spare that calls home while its worker reaches the old master', async () => {
    gateway = await startGateway(m, site().lab.segment.gateway);
    spare = await site().startNode({ serial: 'SPARE' });
    await runEnrollScript(spare, (await m.cli(['enroll'])).stdout);
    await untilConnected(m.api, spare);
    const hostKey = await spare.hostKey();
    await cp.run('systemctl stop ssh');
    // Its open sessions would outlast sshd.
    await killWorker(m);
    await cluster.edit((spec) => (spec.masters = [{ cp: { serial: 'SPARE', hostKey } }]));
    expect((await cluster.reaches('NodeStillRunning')).state.message).toContain('the old master serves the new cp, w1');
  });

  chapter('comes back from the bucket with its worker, once the old master is dead', async () => {
    const [{ identity, lastBackup }, web] = [await cluster.status(), await cluster.containersOf('-l app=web')];
    await cp.kill();
    await backdateSilence(cluster);
    cluster.master = spare;
    const { kubeadm } = await cluster.reaches('Ready');
    expect(kubeadm).toMatchObject({ identity, lastRestore: { backupTakenAt: lastBackup.at.replace(/\.\d+/, '') } });
    expect(atob((await cluster.get('secret precious')).data.word)).toBe('kept');
    expect(await cluster.nodes()).toEqual({ cp: 'v1.34.3', w1: 'v1.34.3' });
    await cluster.expectToReach('client', 'web');
    expect(await cluster.containersOf('-l app=web')).toEqual(web);
    expect(await failingItems([spare], [w1])).toEqual(KNOWN_FAILURES);
    expect(await m.everythingRecorded()).not.toContain('AGE-SECRET-KEY');
  });

  chapter('shuts the old master out when it returns', async () => {
    await expectShutOut(cp);
    expect((await m.api.list(EVENTS)).map(({ reason }) => reason)).toContain('HostShutOut');
    expect(await cp.run('ls /var/lib/metalflow/etcd-before-shut-out/member/snap')).toContain('db');
  });

  chapter("replaces its worker by a server with another MAC at the dead one's address", async () => {
    await w1.kill();
    w1 = await site().startNode({ address: w1.address });
    await cluster.edit((spec) => (spec.workers = [{ w1: entry(w1) }]));
    await cluster.reaches('Ready');
    await cluster.kubectl('rollout status deployment/web --timeout 150s');
    await cluster.expectToReach('client', 'web');
  });
});
