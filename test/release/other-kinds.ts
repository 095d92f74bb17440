import { StandInNodes } from '../../lab/vino/stand-in-nodes.js';
import { Scenario } from '../machine/scenario.js';
import { newHost, newSite } from '../support/provisioning.js';
import { prepareRuntime, RUNTIME, Site } from '../support/vino/site.js';

// The embedded stack has no kubelet, so a KUD Job waits until the stand-in ends it.
const JOB_STARTED = 'InstallerPending';

/** KUD clusters, Vinos and Machines: of each kind one that the release has finished, and one that it is at work on. */
export class OtherKinds {
  kud = {};
  vinos = {};
  machines = {};

  constructor(m, ecs) {
    Object.assign(this, { m, ecs });
  }

  async leaveToRelease() {
    const { m, ecs, kud, vinos, machines } = this;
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

    this.nodes = await prepareRuntime(m);
    for (const name of ['done', 'waiting']) vinos[name] = await new Site(m, this.nodes).prepare(['a']);
    await vinos.done.converge();
    this.nodes.neverReady.add(vinos.waiting.host('a'));
    await vinos.waiting.create();
    await vinos.waiting.reaches('WaitingForBuilder');

    machines.done = await new Scenario(m, ecs.openAccount()).open();
    machines.starting = await new Scenario(m, ecs.openAccount({ stateMs: Infinity })).open();
    await Promise.all([machines.done.provision(), machines.starting.create()]);
    await machines.starting.reaches('InstanceStarting');
  }

  /** Leaves a run of `recheckMachines` waiting for the cloud. */
  async holdRecheck() {
    this.answerAgain = this.machines.done.account.disturb('DescribeInstances', { hang: true }, Infinity);
    await this.m.trigger(`machine-recheck@${this.m.workflows.installation}`);
  }

  /** Comes before the stack goes down. */
  async stop() {
    await this.nodes?.stop();
  }

  /** Supplies what each was waiting for, and waits until all are done. */
  async finish() {
    const { m, kud, vinos, machines } = this;
    this.nodes = new StandInNodes(m.api, RUNTIME);
    machines.starting.account.stateMs = 50;
    await kud.running.endJob();
    await kud.waiting.addHost({}, kud.waiting.missing);
    await kud.waiting.reaches(JOB_STARTED);
    await kud.waiting.endJob();

    for (const each of [kud.done, kud.running, kud.waiting, ...Object.values(vinos)]) await each.reaches('Ready');
    for (const each of Object.values(machines)) await each.reaches('Provisioned');
    await kud.failed.reaches('InstallerFailed');
  }

  async retryFailed(cli) {
    const { failed } = this.kud;
    await cli(['retry', failed.name, '--namespace', failed.namespace]);
    await failed.reaches(JOB_STARTED);
    await failed.endJob();
    await failed.reaches('Ready');
  }

  /** What would differ if anything that the release had finished were done again. */
  async finishedWork() {
    const { kud, machines } = this;
    const vino = this.vinos.done;
    return {
      jobs: await Promise.all([kud.done, kud.running, kud.failed].map(async (each) => (await each.job()).metadata.uid)),
      vm: [(await vino.bmh('a')).metadata.uid, await vino.annotation('a'), await vino.heldIps()],
      builder: (await this.nodes.podOn(vino.host('a'))).metadata.uid,
      instances: Object.values(machines).map(({ account }) => account.everCreated.map(({ id }) => id)),
    };
  }
}
