import { KEEPALIVED_UNIT } from '../../domain/features/virtual-ip/keepalived.js';
import { stagedPath } from '../../domain/kubeadm/backup/archive.js';
import { DISRUPTION_BUDGETS } from '../../domain/kubeadm/gate/drain-warnings.js';
import { KUBE_PROXY } from '../../domain/kubeadm/gate/kube-proxy.js';
import { BACKUP_WORKFLOW, RESTORE_ANNOTATION } from '../../domain/kubeadm/names.js';
import { manifestPath, PATHS } from '../../domain/node/paths.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { DAEMON_SETS, EVENTS, NODES, PODS } from '../../domain/resource/builtin.js';
import { eventually } from '../support/eventually.js';
import { earlier, useSimulatedSite } from '../support/simulated.js';

const { m, site, running } = useSimulatedSite({ hardened: true });

const DAY = 86_400_000;
const KEY = '/etc/kubernetes/pki/secrets.yaml';
const POLICY = '/etc/audit/policy.yaml';
const upgrade = (spec) => (spec.kubeadm.version = '1.34.3');
const inAHurry = (spec) => (spec.kubeadm.nodeTimeout = '1m');
const scheduled = (spec) => (spec.kubeadm.backup = { schedule: '0 3 1 1 *' });

async function lookAgain(cluster, reason, options = undefined) {
  await cluster.lookAgain();
  return (await cluster.reaches(reason, options)).state.message;
}

function backUp(cluster) {
  const args = [{ kind: 'Provisioning', ...cluster.name }];
  return m.temporal.workflow.execute(BACKUP_WORKFLOW, {
    workflowId: `backup-${Math.random()}`,
    taskQueue: m.workflows.taskQueue,
    args,
  });
}

const archiveOn = (host) => host.text(host.below(PATHS.backups).at(-1));

function askForRestore(cluster, host, archive) {
  host.write(stagedPath('restore-1'), archive);
  return m.api.patch(PROVISIONINGS, cluster.name, { metadata: { annotations: { [RESTORE_ANNOTATION]: 'restore-1' } } });
}

function withNamedFiles(spec, { hosts }) {
  scheduled(spec);
  hosts['cp-1'].write(KEY, 'the key');
  hosts['cp-1'].write(POLICY, 'the policy');
  hosts['cp-1'].write('/var/audit/log', 'no setting');
  spec.kubeadm.virtualIP = { address: site.spareAddress() };
  spec.kubeadm.config.ClusterConfiguration.apiServer = {
    extraArgs: Object.entries({
      'encryption-provider-config': KEY,
      'audit-policy-file': '/policies/policy.yaml',
      'audit-log-path': '/logs/log',
    }).map(([name, value]) => ({ name, value })),
    extraVolumes: [
      { name: 'policies', hostPath: '/etc/audit', mountPath: '/policies' },
      { name: 'logs', hostPath: '/var/audit', mountPath: '/logs' },
    ],
  };
}

describe('a cluster whose API is down', () => {
  test('gets a broken manifest written again, and no advice to restore, also after a reboot', async () => {
    const cluster = await running(['cp-1', 'w-1']);
    const host = cluster.hosts['cp-1'];
    const [path, good] = [manifestPath('kube-apiserver'), host.text(manifestPath('kube-apiserver'))];
    host.write(path, `${good}--event-tll`);
    host.reboot();
    site.advance(60);
    expect((await cluster.preview(() => {})).lines[0]).toBe('Write the manifest of kube-apiserver again on cp-1');
    await lookAgain(cluster, 'Ready');
    expect([host.text(path), host.text(`${PATHS.replacedManifests}/kube-apiserver.yaml`)]).toEqual([
      good,
      `${good}--event-tll`,
    ]);
  });

  test('is advised to restore only when etcd has lost its quorum', async () => {
    const cluster = await running(['cp-1', 'cp-2', 'cp-3']);
    for (const { pods } of Object.values(cluster.hosts)) pods.get('kube-apiserver').stop();
    expect(await lookAgain(cluster, 'ClusterUnavailable')).not.toContain('restore');
    for (const name of ['cp-2', 'cp-3']) cluster.hosts[name].isOn = false;
    expect(await lookAgain(cluster, 'ClusterUnavailable')).toMatch(/etcd has no quorum.*metalflow restore/);
  });

  test('names a full etcd', async () => {
    const cluster = await running(['cp-1']);
    cluster.inside.alarm = 'NOSPACE';
    expect(await lookAgain(cluster, 'EtcdAlarm')).toMatch(/NOSPACE.*compact.*defrag.*disarm/);
  });
});

describe('the files that the settings name', () => {
  test('go to a new master, into a backup, and back onto a wiped master', async () => {
    const cluster = await running(['cp-1'], withNamedFiles);
    const filesOn = (host) => [KEY, POLICY, '/var/audit/log'].map((path) => host.text(path));
    await cluster.edit((spec) => spec.masters.push(...cluster.newNodes('cp-2')));
    await cluster.reaches('Ready');
    expect(filesOn(cluster.hosts['cp-2'])).toEqual(['the key', 'the policy', undefined]);

    await backUp(cluster);
    const archive = archiveOn(cluster.hosts['cp-1']);
    const blank = (cluster.hosts['cp-1'] = site.addMachine(cluster.hosts['cp-1'].address));
    await askForRestore(cluster, blank, archive);
    await eventually(async () => expect((await cluster.status()).lastRestore).toBeDefined());
    await cluster.reaches('Ready');
    for (const host of Object.values(cluster.hosts))
      expect(filesOn(host)).toEqual(['the key', 'the policy', undefined]);
  });

  test('stop a restore before any wipe if one is nowhere, and survive it if the host has them', async () => {
    const cluster = await running(['cp-1'], withNamedFiles);
    const host = cluster.hosts['cp-1'];
    await backUp(cluster);
    const asInFirstRelease = Object.entries(JSON.parse(archiveOn(host))).filter(
      ([name]) => !/^(files|accepted)/.test(name),
    );
    host.remove(POLICY);
    await askForRestore(cluster, host, JSON.stringify(Object.fromEntries(asInFirstRelease)));
    expect((await cluster.reaches('BackupUnusable')).state.message).toContain(POLICY);
    expect(cluster.whereDid('restore')).toEqual([]);

    host.write(POLICY, 'the policy');
    await lookAgain(cluster, 'Ready', { pass: ['BackupUnusable'] });
    expect([cluster.whereDid('restore'), host.text(KEY)]).toEqual([['cp-1'], 'the key']);
  });
});

describe('backups and restores', () => {
  test.each(['3.5.21-0', '3.6.4-0', '3.6.5-0'])(
    'etcd %s is backed up, and restored on a master that lacks its image',
    async (imageTag) => {
      const cluster = await running(['cp-1'], (spec) => {
        scheduled(spec);
        spec.kubeadm.config.ClusterConfiguration.etcd = { local: { imageTag } };
      });
      const host = cluster.hosts['cp-1'];
      await backUp(cluster);
      host.images.clear();
      await askForRestore(cluster, host, archiveOn(host));
      await eventually(async () => expect((await cluster.status()).lastRestore).toBeDefined());
      await cluster.reaches('Ready');
      expect([cluster.whereDid('restore'), host.text(manifestPath('etcd'))]).toEqual([
        ['cp-1'],
        expect.stringContaining(imageTag),
      ]);
    },
  );

  test('a restore is finished though its step never hears that the control plane has started', async () => {
    const cluster = await running(['cp-1'], scheduled);
    const host = cluster.hosts['cp-1'];
    await backUp(cluster);
    site.beforeCall = async () => {
      if (!host.text(PATHS.restored)) return;
      site.beforeCall = undefined;
      await cluster.edit((spec) => (spec.kubeadm.drainTimeout = '7m'));
      throw new Error('The call is lost.');
    };
    await askForRestore(cluster, host, archiveOn(host));
    await eventually(async () => expect((await cluster.status()).lastRestore).toBeDefined());
    await cluster.reaches('Ready');
    const { annotations } = cluster.inside.objects.get(DAEMON_SETS, KUBE_PROXY).spec.template.metadata;
    expect([cluster.whereDid('restore'), Object.values(annotations)]).toEqual([['cp-1'], ['restore-1']]);
  });

  test('a schedule that never comes is warned of, and a backup that fails on one master names it', async () => {
    const cluster = await running(
      ['cp-1', 'cp-2', 'cp-3'],
      (spec) => (spec.kubeadm.backup = { schedule: '0 0 31 2 *' }),
    );
    expect((await cluster.status()).warnings).toEqual([expect.stringContaining('never comes')]);
    cluster.hosts['cp-2'].isOn = false;
    await expect(backUp(cluster)).rejects.toThrow();
    expect(await cluster.status()).toMatchObject({ lastBackup: {}, backupError: expect.stringContaining('cp-2') });
    expect(cluster.whereDid('back up')).toEqual(['cp-1', 'cp-3']);
  });

  test('a restore that has not begun within an hour expires', async () => {
    const cluster = await running(['cp-1'], scheduled);
    const host = cluster.hosts['cp-1'];
    await backUp(cluster);
    await cluster.edit((spec) => (spec.suspend = true));
    await askForRestore(cluster, host, archiveOn(host));
    await cluster.reaches('Suspended');
    // The annotation's age is on the API server's clock, which a test cannot move. Without its entry, the host's counts.
    await m.api.patch(PROVISIONINGS, cluster.name, { metadata: { managedFields: [{}] } });
    host.stagedAgeMs = 2 * 3_600_000;
    await cluster.edit((spec) => (spec.suspend = false));
    expect((await cluster.reaches('Ready')).kubeadm.expiredRestore).toBe('restore-1');
    expect(cluster.whereDid('restore')).toEqual([]);
    expect((await m.api.list(EVENTS)).map(({ reason }) => reason)).toContain('RestoreExpired');
  });
});

describe('an edit', () => {
  test('that was rolled back keeps nobody from noticing that a host is back', async () => {
    const cluster = await running(['cp-1', 'w-1']);
    await cluster.edit((spec) => (spec.kubeadm.config.KubeletConfiguration.imageGCHighThresholdPercent = 70));
    await cluster.reaches('ChangeRolledBack');
    cluster.hosts['w-1'].isCutOff = true;
    expect(await lookAgain(cluster, 'ChangeRolledBack')).toContain('does not answer');
    await m.rests(PROVISIONINGS, cluster.name);
    cluster.hosts['w-1'].isCutOff = false;
    await eventually(async () => expect((await cluster.status()).unreachable).toBeUndefined());
  });

  test('that drops a worker and has an unknown setting does nothing, and plan says so', async () => {
    const cluster = await running(['cp-1', 'w-1']);
    const misspell = (spec) => (spec.kubeadm.config.KubeletConfiguration.maxPodz = 50);
    expect(await cluster.preview(misspell)).toMatchObject({ lines: [], obstacle: { reason: 'KubeadmConfigInvalid' } });
    await cluster.edit((spec) => (misspell(spec), (spec.workers = [])));
    expect((await cluster.reaches('KubeadmConfigInvalid')).state.message).toContain('maxPodz');
    expect([cluster.whereDid(''), cluster.inside.objects.list(NODES).length]).toEqual([[], 2]);
  });

  test('that no longer allows swap turns it off', async () => {
    const cluster = await running(['cp-1'], (spec, { hosts }) => {
      hosts['cp-1'].swapOn = true;
      spec.kubeadm.config.KubeletConfiguration.failSwapOn = false;
    });
    expect(cluster.hosts['cp-1'].swapOn).toBe(true);
    await cluster.edit((spec) => delete spec.kubeadm.config.KubeletConfiguration.failSwapOn);
    await cluster.reaches('Ready');
    expect(cluster.hosts['cp-1'].swapOn).toBe(false);
  });

  test('is not made of a cluster that has no record of its settings, as one of the first release', async () => {
    const cluster = await running(['cp-1', 'w-1'], (spec) => {
      spec.kubeadm.config.KubeletConfiguration.maxPods = 50;
      spec.kubeadm.hardening = false;
    });
    cluster.hosts['cp-1'].remove(PATHS.accepted);
    await lookAgain(cluster, 'Ready');
    expect([cluster.whereDid(''), cluster.hosts['cp-1'].text(PATHS.accepted)]).toEqual([
      [],
      expect.stringContaining('"maxPods":50'),
    ]);

    cluster.hosts['cp-1'].remove(PATHS.accepted);
    await cluster.edit((spec) =>
      Object.assign(spec.kubeadm.config.KubeletConfiguration, { maxPods: 60, imageGCHighThresholdPercent: 70 }),
    );
    await cluster.reaches('ChangeRolledBack');
    expect(cluster.hosts['cp-1'].text(PATHS.accepted)).toContain('"maxPods":50');
  });
});

describe('certificates', () => {
  const endIn = (cluster, days) =>
    Object.values(cluster.hosts).forEach((host) => (host.certificatesEndAt = Date.now() + days * DAY));

  test('wait while one of three masters is down, unless their end is near', async () => {
    const cluster = await running(['cp-1', 'cp-2', 'cp-3']);
    cluster.hosts['cp-3'].isOn = false;
    endIn(cluster, 20);
    await lookAgain(cluster, 'HostUnreachable');
    expect(cluster.whereDid('kubeadm certs')).toEqual([]);
    endIn(cluster, 5);
    await lookAgain(cluster, 'HostUnreachable');
    expect(cluster.whereDid('kubeadm certs')).toEqual(['cp-1', 'cp-2']);
  });

  test.each([
    ['kube-apiserver', 'the kubelet or the API server on cp-2 is down'],
    ['kube-scheduler', 'kube-scheduler on cp-2 is not ready'],
  ])('wait while %s stays away on a master that has been renewed', async (process, words) => {
    const cluster = await running(['cp-1', 'cp-2', 'cp-3'], inAHurry);
    site.faults.push({ process, when: (_config, node) => node === 'cp-2', effect: 'mute' });
    endIn(cluster, 20);
    await lookAgain(cluster, 'ClusterUnhealthy');
    expect(await lookAgain(cluster, 'ClusterUnhealthy')).toContain(words);
    expect(cluster.whereDid('kubeadm certs')).toEqual(['cp-1', 'cp-2']);
  });

  test.each([
    ['ChangeRolledBack', (spec) => (spec.kubeadm.config.KubeletConfiguration.imageGCHighThresholdPercent = 70)],
    ['DowngradeRefused', earlier],
    ['InvalidSpec', (spec) => (spec.kubeadm.backup = { schedule: 'often' })],
  ])('are renewed under the stall %s', async (reason, edit) => {
    const cluster = await running(['cp-1']);
    await cluster.edit(edit);
    await cluster.reaches(reason);
    endIn(cluster, 20);
    await cluster.lookAgain();
    await eventually(() => expect(cluster.whereDid('kubeadm certs')).toEqual(['cp-1']));
    await cluster.reaches(reason);
  });
});

describe('an upgrade', () => {
  test('takes every control plane before any kubelet, and passes on patches and ignored checks', async () => {
    const options = (directory) => ({
      patches: { directory },
      nodeRegistration: { ignorePreflightErrors: ['NumCPU'] },
    });
    const cluster = await running(['cp-1', 'cp-2', 'cp-3', 'w-1'], (spec) => {
      earlier(spec);
      Object.assign(spec.kubeadm.config, {
        InitConfiguration: options('/etc/first'),
        JoinConfiguration: options('/etc/others'),
      });
    });
    const kubeletsAtUpgrades = [];
    site.beforeCall = ({ method }) => {
      if (method === 'replaceControlPlane')
        kubeletsAtUpgrades.push(...Object.values(cluster.hosts).map((host) => host.packages.get('kubelet')));
    };
    await cluster.edit(upgrade);
    expect((await cluster.reaches('Ready')).kubeadm.version).toBe('1.34.3');
    expect(kubeletsAtUpgrades).toEqual(Array(3 * 4).fill('1.33.4'));
    // Each API server starts once more with its node's new kubelet.
    expect([cluster.whereDid('start kube-apiserver'), cluster.whereDid('kubeadm upgrade apply')]).toEqual([
      ['cp-1', 'cp-2', 'cp-3', 'cp-1', 'cp-2', 'cp-3'],
      ['cp-1'],
    ]);
    expect(cluster.whereDid('kubeadm upgrade', '"/etc/first","ignoredChecks":["NumCPU"]')).toEqual(['cp-1']);
    expect(cluster.whereDid('kubeadm upgrade', '"/etc/others"')).toEqual(['cp-2', 'cp-3', 'w-1']);
    expect(cluster.inside.outageSeconds).toBe(0);

    await cluster.edit(
      (spec) => (spec.kubeadm.config.ClusterConfiguration.scheduler = { extraArgs: [{ name: 'v', value: '2' }] }),
    );
    await cluster.reaches('Ready');
    expect(cluster.hosts['cp-2'].text(manifestPath('kube-scheduler'))).toMatch(/--v=2[^]*\/etc\/others/);
  });

  test('leaves the virtual IP on an only master, since kubeadm calls the API through it', async () => {
    const cluster = await running(['cp-1'], (spec) => {
      earlier(spec);
      spec.kubeadm.virtualIP = { address: site.spareAddress() };
    });
    await cluster.edit((spec) => (spec.kubeadm.version = '1.34.3'));
    await cluster.reaches('Ready');
    expect([cluster.whereDid('start kube-apiserver'), cluster.whereDid(`start ${KEEPALIVED_UNIT}`)]).toEqual([
      ['cp-1', 'cp-1'],
      [],
    ]);
  });

  test('that keeps failing takes one snapshot', async () => {
    const cluster = await running(['cp-1'], earlier);
    let attempts = 0;
    site.beforeCall = ({ method }) => {
      if (method === 'replaceControlPlane' && ++attempts <= 4)
        throw cluster.hosts['cp-1'].problem('retry', 'UpgradeFailed', 'kubeadm gave up.');
    };
    await cluster.edit(upgrade);
    await cluster.reaches('Ready');
    expect([attempts, cluster.whereDid('back up')]).toEqual([5, ['cp-1']]);
  });

  test('stops at a master whose new API server serves nobody, though its etcd is well', async () => {
    const cluster = await running(['cp-1', 'cp-2', 'cp-3'], (spec) => (earlier(spec), inAHurry(spec)));
    site.beforeCall = () => {
      const { files, pods } = cluster.hosts['cp-2'];
      if (files.has(PATHS.upgraded)) pods.get('kube-apiserver').fault = { effect: 'mute' };
    };
    await cluster.edit(upgrade);
    await cluster.reaches('ClusterUnhealthy');
    expect(await lookAgain(cluster, 'ClusterUnhealthy')).toContain('the kubelet or the API server on cp-2 is down');
    expect(cluster.whereDid('replace the control plane')).toEqual(['cp-1', 'cp-2']);
    expect(Object.values(cluster.hosts).map((host) => host.kubeletVersion)).toEqual(Array(3).fill('1.33.4'));
  });

  test('puts back a control plane that does not come up, and tries no more until it is asked to', async () => {
    const cluster = await running(['cp-1', 'cp-2', 'cp-3'], earlier);
    const when = (config, node) => node === 'cp-2' && config.includes('1.34.3');
    site.faults.push({ process: 'kube-apiserver', when, effect: 'exits', words: 'too new' });
    await cluster.edit(upgrade);
    expect((await cluster.reaches('UpgradeRolledBack')).state.message).toMatch(/^cp-2 [^]*too new/);
    expect([cluster.hosts['cp-2'].serves('kube-apiserver'), cluster.inside.outageSeconds]).toEqual([true, 0]);
    expect(cluster.whereDid('replace the control plane')).toEqual(['cp-1', 'cp-2']);

    site.faults.pop();
    await lookAgain(cluster, 'Ready', { pass: ['UpgradeRolledBack'] });
    expect(cluster.whereDid('kubeadm upgrade')).toEqual(['cp-1', 'cp-2', 'cp-3']);
  });

  test.each([
    ['at once', 1],
    ['soon', 4],
  ])('puts back a kubelet that exits %s, and goes no further until that is mended', async (_when, seconds) => {
    const cluster = await running(['cp-1', 'w-1', 'w-2'], earlier);
    const when = (_config, node, version) => node === 'w-1' && version === '1.34.3';
    site.faults.push({ process: 'kubelet', when, effect: 'exits', seconds, words: 'too new' });
    await cluster.edit(upgrade);
    expect((await cluster.reaches('UpgradeRolledBack')).state.message).toContain('too new');
    expect([cluster.hosts['w-1'].kubeletVersion, cluster.whereDid('')]).toEqual([
      '1.33.4',
      expect.not.arrayContaining(['w-2']),
    ]);

    site.faults.pop();
    cluster.forget();
    await lookAgain(cluster, 'Ready', { pass: ['UpgradeRolledBack'] });
    expect([(await cluster.status()).version, cluster.whereDid('start kubelet')]).toEqual(['1.34.3', ['w-1', 'w-2']]);
  });

  test('is planned with a warning if a drain cannot end', async () => {
    const cluster = await running(['cp-1', 'w-1'], earlier);
    const { objects } = cluster.inside;
    const metadata = { namespace: 'default', name: 'web', labels: { app: 'web' } };
    objects.put(PODS, {
      metadata: { ...metadata, ownerReferences: [{ kind: 'ReplicaSet', controller: true }] },
      spec: { nodeName: 'w-1', containers: [] },
      status: { conditions: [{ type: 'Ready', status: 'True' }] },
    });
    expect((await cluster.preview(upgrade)).warnings).toEqual([]);
    objects.put(DISRUPTION_BUDGETS, {
      metadata,
      spec: { selector: { matchLabels: { app: 'web' } } },
      status: { disruptionsAllowed: 0 },
    });
    expect((await cluster.preview(upgrade)).warnings).toEqual([
      expect.stringMatching(/drain of w-1 cannot end.*default\/web/),
    ]);
  });
});
