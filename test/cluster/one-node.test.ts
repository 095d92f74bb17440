import { X509Certificate } from 'node:crypto';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'yaml';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { kubeadmCalls, nodeList, startWatchedNodes, watchKubeadm } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { BriskCluster, PATIENTLY } from './brisk-cluster.js';
import { expectKeyRotation } from './key-rotation.js';
import { shareCluster } from './shared-cluster.js';

const DAY = 86_400_000;

describeWithKubernetesLab('a site with one server, behind a bastion', () => {
  const site = useKubernetesLab();
  let folder, host, solo;
  const m = useInstallation(async () => {
    folder = await mkdtemp(join(tmpdir(), 'backups-'));
    return { worker: ['--backup-dir', folder, '--resync', '5'] };
  });
  const { chapter, aside } = shareCluster(() => solo);
  afterAll(async () => {
    await rm(folder, { recursive: true, force: true });
  });

  const daysLeft = async () => (Date.parse((await solo.status()).certificatesExpireAt) - Date.now()) / DAY;
  async function loginEnd() {
    const [{ user }] = parse((await m.cli(['kubeconfig', 'solo'])).stdout).users;
    return Date.parse(new X509Certificate(atob(user['client-certificate-data'])).validTo);
  }
  const reissue = (which, period) =>
    host.run(`{ cat /var/lib/metalflow/kubeadm/kubeadm.yaml | sed '/^kind: ClusterConfiguration/a certificateValidityPeriod: ${period}'; } >/run/short.yaml
      /usr/libexec/kubeadm certs renew ${which} --config /run/short.yaml`);
  const schedules = async () => {
    const ids = [];
    for await (const { scheduleId } of m.temporal.schedule.list()) ids.push(scheduleId);
    return ids.filter((id) => !id.startsWith('health@'));
  };

  chapter('is installed by a user with sudo', async () => {
    const bastion = await site().lab.startBastion();
    [host] = await startWatchedNodes(site(), 1, { behind: bastion });
    await host.addUser('ops', { sudo: 'passwordless' });
    solo = await new BriskCluster(m, site(), 'solo', host).create({
      masters: nodeList({ solo: host }),
      ssh: { user: 'ops', bastion: { address: bastion.address, user: 'root' } },
    });
    await solo.reaches('Ready');
    expect(await solo.nodes()).toEqual({ solo: 'v1.34.3' });
    await solo.deploy('web', 'solo');
  });

  aside("renews unasked when etcd's certificate comes within 30 days of its end", async () => {
    const before = await loginEnd();
    await reissue('etcd-server', '720h1m');
    await solo.lookAgain();
    expect(await daysLeft()).toBeLessThan(31);
    expect(await kubeadmCalls(host, 'certs renew')).toBe(0);

    await eventually(async () => expect(await daysLeft()).toBeGreaterThan(360), PATIENTLY);
    await solo.reaches('Ready');
    expect(await kubeadmCalls(host, 'certs renew')).toBe(1);
    expect(await loginEnd()).toBeGreaterThan(before);
  });

  chapter('renews over SSH when all have run out and the API is down', async () => {
    await reissue('all', '1s');
    await host.restart();
    await solo.lookAgain();
    await solo.reaches('Ready');
    expect(await daysLeft()).toBeGreaterThan(360);
    await solo.expectToReach('web', 'web');
  });

  aside('takes scheduled snapshots, keeps as many as asked, and makes a lost Schedule again', async () => {
    await eventually(async () => expect(await schedules()).toHaveLength(1));
    await solo.edit((spec) => (spec.kubeadm.backup = { schedule: '* * * * *', keep: 1 }));
    const nextBackup = (earlier) =>
      eventually(
        async () => {
          const { lastBackup, backupError } = await solo.status();
          if (lastBackup?.name === earlier) throw new Error(`No new backup: ${backupError}`);
          return lastBackup.name;
        },
        { timeoutMs: 300_000, intervalMs: 1000 },
      );
    const first = await nextBackup(undefined);
    await m.stack.restartTemporal({ keepDatabase: false });
    const second = await nextBackup(first);

    const scheduled = (names) => names.filter((name) => name.startsWith('scheduled-'));
    const offSite = join(folder, 'default', 'solo', (await solo.status()).identity.replace('sha256:', ''));
    expect(scheduled((await host.run('ls /var/lib/metalflow/kubeadm/backups')).split('\n'))).toEqual([second]);
    expect(scheduled(readdirSync(offSite))).toEqual([second]);
    expect(statSync(join(offSite, second)).mode & 0o777).toBe(0o600);

    await solo.edit((spec) => (spec.kubeadm.backup = false));
    await eventually(async () => expect(await schedules()).toEqual([]));
  });

  aside('keeps nothing under its first key for Secrets once that is rotated', () => expectKeyRotation(solo));

  chapter('is not made anew when its disk is wiped, nor restored from a cut file or unconfirmed', async () => {
    const file = join(folder, 'solo.tar.gz');
    expect(await m.cli(['backup', 'solo', '-o', file])).toMatchObject({ code: 0 });

    await host.wipe();
    await watchKubeadm(host);
    await host.addUser('ops', { sudo: 'passwordless' });
    await solo.lookAgain();
    await solo.reaches('HostKeyChanged');
    expect(await m.cli(['trust', 'solo', 'solo', '--yes'])).toMatchObject({ code: 0 });
    await solo.reaches('ClusterLost', { pass: ['HostKeyChanged'] });

    const cut = join(folder, 'cut.tar.gz');
    writeFileSync(cut, readFileSync(file).subarray(0, -2000));
    expect(await m.cli(['restore', 'solo', cut, '--yes'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('cut.tar.gz'),
    });
    expect(await m.cli(['restore', 'solo', file])).toMatchObject({ code: 1, stderr: expect.stringContaining('--yes') });
    expect(await host.attempt('ls /var/lib/metalflow/kubeadm')).toMatchObject({ stdout: '' });
    expect(await kubeadmCalls(host, 'init')).toBe(0);
  });
});
