import { join } from 'node:path';
import { StandInNodes } from '../../lab/vino/stand-in-nodes.js';
import { Scenario } from '../machine/scenario.js';
import { startEcs } from '../support/ecs/server.js';
import { ETCD_TAG_WITH_ETCDUTL } from '../../lab/hosts/kubernetes-lab.js';
import { eventually } from '../support/eventually.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { newHost, newSite } from '../support/provisioning.js';
import { story } from '../support/story.js';
import { prepareRuntime, RUNTIME, Site } from '../support/vino/site.js';
import { hold, installCalls, kubectl, letGo, processesOf, SLOWLY, untilHeld, watch } from './hosts.js';
import { StateFolder } from './state-folder.js';

const apiVersion = 'bpa.akraino.org/v1alpha1';
const PROVISIONINGS = { apiVersion, kind: 'Provisioning', plural: 'provisionings', namespaced: true };
const SOFTWARES = { apiVersion, kind: 'Software', plural: 'softwares', namespaced: true };
// The embedded stack has no kubelet, so a KUD Job waits until the stand-in ends it.
const JOB_STARTED = 'InstallerPending';
const WAIT = ['--wait', '--timeout', '15m'];
const named = (name) => ({ namespace: 'default', name });

describeWithKubernetesLab('today’s code, on the state folder of the release', () => {
  const site = useKubernetesLab();
  const chapter = story();
  const kud = {};
  const vinos = {};
  const machines = {};
  let m, ecs, nodes, cp, worker, solo, before, backupRun, recheckRun, answerAgain;

  beforeAll(async () => {
    m = new StateFolder();
    ecs = await startEcs();
  });
  afterAll(async () => {
    await nodes?.stop();
    await m.down(m.today);
    await ecs.stop();
  });

  const up = (cli) => m.up(cli, ['--ecs-endpoint', ecs.url, '--resync', '5']);
  const apply = (object, ...flags) => m.released(['apply', '-f', '-', ...flags], JSON.stringify(object));
  const plan = async (object) =>
    JSON.parse(await m.released(['plan', '-f', '-', '-o', 'json'], JSON.stringify(object))).objects[0];
  const statusOf = async (name) => (await m.api.get(PROVISIONINGS, named(name))).status;
  const oldBackup = () => join(m.folder, 'released.tar.gz');
  const note = (text) => kubectl(cp, `annotate --overwrite namespace default note=${text}`);
  const readNote = () => kubectl(cp, 'get namespace default -o jsonpath={.metadata.annotations.note}');

  function cluster(name, version, masters, workers = {}) {
    const list = (hosts) => Object.entries(hosts).map(([node, { address }]) => ({ [node]: { address } }));
    const kubeadm = site().kubeadm(version);
    // On a busy machine a component that loses its election exits, which would pass for a restart of ours.
    const unelected = () => ({ extraArgs: [{ name: 'leader-elect', value: 'false' }] });
    Object.assign(kubeadm.config.ClusterConfiguration, {
      apiServer: { extraArgs: [{ name: 'event-ttl', value: '2h' }] },
      controllerManager: unelected(),
      scheduler: unelected(),
      // The release can back up no other.
      etcd: { local: { imageTag: ETCD_TAG_WITH_ETCDUTL } },
    });
    kubeadm.config.KubeletConfiguration.maxPods = 77;
    const backup = { schedule: '0 0 29 2 *' };
    const spec = { masters: list(masters), workers: list(workers), kubeadm: { ...kubeadm, backup } };
    return { apiVersion, kind: 'Provisioning', metadata: named(name), spec };
  }
  const edge = (version = '1.33.4') => cluster('edge', version, { cp }, { 'w-1': worker });

  function software(name) {
    const metadata = { ...named(name), labels: { cluster: 'edge' } };
    return { apiVersion, kind: 'Software', metadata, spec: { workerSoftware: [name] } };
  }

  /** Starts a Schedule's workflow now, and gives its ID. */
  async function trigger(scheduleId) {
    const schedule = m.temporal.schedule.getHandle(scheduleId);
    const { length } = (await eventually(() => schedule.describe())).info.recentActions;
    await schedule.trigger('ALLOW_ALL');
    return eventually(async () => (await schedule.describe()).info.recentActions[length].action.workflow.workflowId);
  }

  /** What would differ if anything that the release had finished were done again. */
  async function finishedWork() {
    return {
      processes: [await processesOf(cp), await processesOf(worker)],
      kubeadm: [await installCalls(cp), await installCalls(worker)],
      identity: (await statusOf('edge')).kubeadm.identity,
      packages: await worker.run('cat /var/log/quick-installs /var/log/slow-installs'),
      jobs: await Promise.all([kud.done, kud.running, kud.failed].map(async (each) => (await each.job()).metadata.uid)),
      vm: [(await vinos.done.bmh('a')).metadata.uid, await vinos.done.annotation('a'), await vinos.done.heldIps()],
      builder: (await nodes.podOn(vinos.done.host('a'))).metadata.uid,
      instances: Object.values(machines).map(({ account }) => account.everCreated.map(({ id }) => id)),
    };
  }

  chapter('the release builds a cluster with Software, and backs it up', async () => {
    [cp, worker, solo] = await site().startNodes(3);
    await Promise.all([cp, worker, solo].map((host) => watch(host, 'kubeadm')));
    for (const name of ['quick', 'slow']) {
      const postinst = `echo ${name} >>/var/log/${name}-installs
        while [ -e /run/hold-${name} ]; do touch /run/held; sleep 1; done`;
      await site().lab.packages.add({ name, version: '1.0', scripts: { postinst } });
    }
    await up(m.released);
    const stringData = { id_rsa: site().lab.privateKey };
    await apply({ apiVersion: 'v1', kind: 'Secret', metadata: named('ssh-key-secret'), stringData });

    await hold(solo, 'kubeadm', '^init --config');
    await apply(cluster('half', '1.33.4', { solo }));
    await apply(edge(), ...WAIT);
    await apply(software('quick'), ...WAIT);
    await kubectl(cp, `create deployment web --image ${site().toolboxImage}`);
    await kubectl(cp, 'rollout status deployment/web --timeout 150s');
    await kubectl(cp, 'wait --for condition=Ready pods --all --all-namespaces --timeout 150s');
    await note('in-the-old-backup');
    await m.released(['backup', 'edge', '-o', oldBackup()]);
    expect([await installCalls(cp), await installCalls(worker)]).toEqual([['init'], ['join']]);
  });

  chapter('the release finishes a KUD cluster, a Vino and a Machine, and leaves runs of every type', async () => {
    for (const name of ['done', 'running', 'failed', 'waiting']) kud[name] = await newSite(m, { hosts: 1 });
    for (const each of [kud.done, kud.running, kud.failed]) {
      await each.apply({ masters: { cp: each.hosts[0] } });
      await each.reaches(JOB_STARTED);
    }
    await kud.done.endJob();
    await kud.done.reaches('Ready');
    await kud.failed.endJob('Failed');
    await kud.failed.reaches('InstallerFailed');
    kud.waiting.missing = newHost();
    await kud.waiting.apply({ masters: { cp: kud.waiting.missing } });
    await kud.waiting.reaches('HostNotFound');

    nodes = await prepareRuntime(m);
    for (const name of ['done', 'waiting']) vinos[name] = await new Site(m, nodes).prepare(['a']);
    await vinos.done.converge();
    nodes.neverReady.add(vinos.waiting.host('a'));
    await vinos.waiting.create();
    await vinos.waiting.reaches('WaitingForBuilder');

    machines.done = await new Scenario(m, ecs.openAccount()).open();
    machines.starting = await new Scenario(m, ecs.openAccount({ stateMs: Infinity })).open();
    await Promise.all([machines.done.provision(), machines.starting.create()]);
    await machines.starting.reaches('InstanceStarting');

    await hold(worker, 'slow', '');
    await apply(software('slow'));
    await watch(cp, 'tar');
    await hold(cp, 'tar', 'snapshot.db');
    backupRun = await trigger(`${(await statusOf('edge')).workflowId}/backup`);
    await Promise.all([cp, worker, solo].map(untilHeld));
    before = await finishedWork();

    answerAgain = machines.done.account.disturb('DescribeInstances', { hang: true }, Infinity);
    recheckRun = await trigger(`machine-recheck@${m.workflows.installation}`);
    const types = [
      'backUpCluster',
      'convergeVino',
      'installSoftware',
      'provisionCluster',
      'recheckMachines',
      'runMachine',
    ];
    await eventually(async () => expect(await m.running()).toEqual(types));
  });

  chapter('today’s code takes over, and the runs finish with no person', async () => {
    await nodes.stop();
    await m.down(m.released);
    answerAgain();
    await up(m.today);
    nodes = new StandInNodes(m.api, RUNTIME);

    await Promise.all([cp, worker, solo].map(letGo));
    machines.starting.account.stateMs = 50;
    await kud.running.endJob();
    await kud.waiting.addHost({}, kud.waiting.missing);
    await kud.waiting.reaches(JOB_STARTED);
    await kud.waiting.endJob();

    for (const each of [kud.done, kud.running, kud.waiting]) await each.reaches('Ready');
    for (const each of Object.values(vinos)) await each.reaches('Ready');
    for (const each of Object.values(machines)) await each.reaches('Provisioned');
    for (const name of ['quick', 'slow']) await m.reaches(SOFTWARES, named(name), 'Ready', SLOWLY);
    for (const name of ['edge', 'half']) await m.reaches(PROVISIONINGS, named(name), 'Ready', SLOWLY);
    await eventually(async () => expect(await m.running()).toEqual([]), SLOWLY);

    for (const run of [backupRun, recheckRun]) await m.temporal.workflow.getHandle(run).result();
    expect((await statusOf('edge')).kubeadm.lastBackup.name).toMatch(/^scheduled-/);
    expect(await installCalls(solo)).toEqual(['init']);
    await kud.failed.reaches('InstallerFailed');
  });

  chapter('nothing has restarted or been done twice, even after a fresh look at the hosts', async () => {
    // Its part is over, and the rest needs the processors.
    await solo.stop();
    await m.today(['reprovision', 'edge', ...WAIT]);
    expect(await finishedWork()).toEqual(before);
  });

  chapter('the release’s command line and library work against today’s worker', async () => {
    expect(await m.released(['status', 'edge'])).toMatch(/Ready[^]*w-1/);
    expect(await plan(edge())).toMatchObject({ isNew: false, steps: [] });
    const kubeconfig = await m.released(['kubeconfig', 'edge']);
    await worker.writeFile('/run/kubeconfig', kubeconfig);
    expect(await worker.run('kubectl --kubeconfig /run/kubeconfig get nodes -o name')).toBe('node/cp\nnode/w-1\n');

    await m.released(['retry', kud.failed.name, '--namespace', kud.failed.namespace]);
    await kud.failed.reaches(JOB_STARTED);
    await kud.failed.endJob();
    await kud.failed.reaches('Ready');

    const labelled = edge();
    labelled.spec.workers[0]['w-1'].labels = { rack: 'r1' };
    const seen = await m.releasedLibrary(async (client, object) => {
      const { resources } = await client.apply({ objects: [object] });
      return { reports: await client.wait(resources), kubeconfig: await client.kubeconfig('edge') };
    }, labelled);
    expect(seen).toMatchObject({ reports: [{ phase: 'Ready', nodes: [{ name: 'cp' }, { name: 'w-1' }] }] });
    expect(seen.kubeconfig.trim()).toBe(kubeconfig.trim());
    expect(await kubectl(cp, 'get nodes --selector rack=r1 -o name')).toBe('node/w-1\n');
  });

  chapter('today’s command line restores the release’s backup', async () => {
    await note('after-the-old-backup');
    await m.today(['restore', 'edge', oldBackup(), '--yes', ...WAIT]);
    expect(await readNote()).toBe('in-the-old-backup');
    expect((await statusOf('edge')).kubeadm.identity).toBe(before.identity);
  });

  chapter('the release’s command line upgrades the cluster, which keeps its settings', async () => {
    expect((await plan(edge('1.34.3'))).steps.join('\n')).toMatch(/Upgrade cp to 1\.34\.3[^]*Upgrade w-1 to 1\.34\.3/);
    await apply(edge('1.34.3'), ...WAIT);

    const { items } = JSON.parse(await kubectl(cp, 'get nodes -o json'));
    const nodeFacts = items.map(({ status }) => [status.nodeInfo.kubeletVersion, status.capacity.pods]);
    expect(nodeFacts).toEqual([
      ['v1.34.3', '77'],
      ['v1.34.3', '77'],
    ]);
    expect(await cp.readFile('/etc/kubernetes/manifests/kube-apiserver.yaml')).toMatch(/--event-ttl=2h[^]*:v1\.34\.3/);
    await kubectl(cp, 'rollout status deployment/web --timeout 150s');
  });

  chapter('the release’s command line backs up and restores what today’s worker has upgraded', async () => {
    const file = join(m.folder, 'upgraded.tar.gz');
    await note('in-the-new-backup');
    await m.released(['backup', 'edge', '-o', file]);
    await note('after-the-new-backup');
    await m.released(['restore', 'edge', file, '--yes', ...WAIT]);
    expect(await readNote()).toBe('in-the-new-backup');
  });
});
