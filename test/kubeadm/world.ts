import assert from 'node:assert/strict';
import { planCluster } from '../../domain/kubeadm/plan/index.js';
import { kubeadmSpec } from '../../domain/kubeadm/schema.js';
import { fixedSettingsOf, settingsOf } from '../../domain/kubeadm/settings.js';
import { describeStep } from '../../domain/kubeadm/steps.js';

const DAY = 86_400_000;
const minor = (version) => Number(version.split('.')[1]);
const majorityOf = (voters) => voters.filter(({ healthy }) => healthy).length * 2 > voters.length;

/**
 * A model of hosts and a cluster on them, for the planner. `take` fails on any step that real hosts would refuse or be
 * harmed by. Hosts named m… are masters.
 */
export class World {
  now = 0;
  hosts = new Map();
  names = [];
  leaving = [];
  /** The node's name of a leaving host, where that is not the host's own. */
  leavingAs = {};
  etcd = [];
  kubeNodes = new Map();
  inits = 0;
  kubeconfigCurrent = false;
  digests = { preparation: 'p1', configuration: 'c1' };
  #ids = 0;

  constructor(names, kubeadm = {}) {
    this.kubeadm = { version: '1.33.4', network: 'bridge', virtualIP: { address: '192.0.2.250' }, ...kubeadm };
    for (const name of names) this.add(name);
  }

  static running(names, kubeadm = {}) {
    const world = new World(names, kubeadm);
    assert.equal(world.converge(), undefined);
    return world;
  }

  get settings() {
    return settingsOf(kubeadmSpec.parse(this.kubeadm), this.podSubnet);
  }

  host(name) {
    if (!this.hosts.has(name)) {
      const ip = `192.0.2.${this.hosts.size + 1}`;
      const system = { os: ['debian'], architecture: 'x86_64', systemd: true, cpus: 4, memoryMiB: 8000 };
      Object.assign(system, { clockSkewSeconds: 0, machineId: `id-${name}`, cgroupVersion: 2, listeningPorts: [] });
      system.addresses = [{ device: 'eth0', address: ip, prefix: 24 }];
      this.hosts.set(name, { up: true, holds: 'nothing', claimed: false, system, ip, staged: [] });
    }
    return this.hosts.get(name);
  }

  add(name) {
    this.host(name);
    if (!this.names.includes(name)) this.names.push(name);
    this.leaving = this.leaving.filter((other) => other !== name);
  }

  remove(name) {
    if (!this.names.includes(name)) return;
    this.names = this.names.filter((other) => other !== name);
    this.leaving.push(name);
  }

  wipe(name) {
    const blank = {
      holds: 'nothing',
      claimed: false,
      membership: undefined,
      preparation: undefined,
      packages: undefined,
    };
    Object.assign(this.host(name), blank, { routes: undefined });
  }

  #runs = (name) => this.host(name).up && this.host(name).holds === 'member';
  #members = () => this.etcd.map((member) => ({ ...member, healthy: !member.learner && this.#runs(member.name) }));
  #routes = () => [...this.kubeNodes.keys()].sort().join();
  #masterVersions = () => this.etcd.flatMap(({ name }) => this.hosts.get(name)?.membership?.newestVersion ?? []);

  hasQuorum() {
    return majorityOf(this.#members().filter(({ learner }) => !learner));
  }

  plan() {
    const refTo = (name) => ({ name: this.leavingAs[name] ?? name, record: name, controlPlane: name.startsWith('m') });
    const nodes = this.names.map(refTo).toSorted((a, b) => b.controlPlane - a.controlPlane);
    const goal = {
      settings: this.settings,
      nodes,
      leaving: this.leaving.map(refTo),
      digests: this.digests,
      restore: this.restore,
    };
    const facts = { now: this.now, identity: this.identity, hosts: new Map(), unreachable: new Map() };
    for (const name of [...this.names, ...this.leaving]) {
      const host = this.host(name);
      if (host.up && !host.sshDown)
        facts.hosts.set(name, { ...structuredClone(host), routed: host.routes === this.#routes() });
      else facts.unreachable.set(name, { remedy: 'retry', reason: 'HostUnreachable', message: `${name} is off` });
    }
    const via = nodes.find(({ name }) => this.#runs(name) && this.etcd.some((member) => member.name === name));
    if (via && this.hasQuorum()) {
      const registrations = [...this.kubeNodes].map(([name, node]) => [name, { ...node, ready: this.#runs(name) }]);
      facts.cluster = {
        via: via.name,
        etcd: this.#members(),
        nodes: new Map(registrations),
        dnsReady: true,
        manifests: this.manifests,
      };
    }
    return planCluster(goal, { ...facts, kubeconfigCurrent: this.kubeconfigCurrent });
  }

  summaries() {
    return this.plan().steps.map((step) => describeStep(step).summary);
  }

  /** Plans and acts as the workflow does, for at most `budget` steps. Gives the obstacle that it ends at. */
  converge(budget = Infinity) {
    for (let round = 0; round < 4; round++) {
      const { steps, obstacle } = this.plan();
      if (steps.length === 0) {
        if (!obstacle) this.leaving = [];
        return obstacle;
      }
      for (const step of steps) {
        if (budget-- <= 0) return undefined;
        this.take(step);
      }
    }
    assert.fail(`The plans never end: ${this.summaries().join('; ')}`);
  }

  take(step) {
    const hadQuorum = this.hasQuorum();
    const nodes = step.nodes ?? (step.node ? [step.node] : []);
    if (!['deleteNode', 'mark', 'verify'].includes(step.kind)) {
      for (const { name } of nodes) {
        assert(this.host(name).up, `${step.kind} dials ${name}, which is off`);
        assert.notEqual(this.host(name).holds, 'foreign', `${step.kind} writes to another cluster's host`);
      }
    }
    if (nodes.length === 0) this.#act(step);
    for (const node of nodes) this.#act(step, node, this.host(node.name));

    if (hadQuorum && !this.restore) assert(this.hasQuorum(), `${step.kind} costs etcd its quorum`);
    const masters = this.#masterVersions().map(minor);
    assert(Math.max(...masters) - Math.min(...masters) <= 1, 'the masters are more than one minor version apart');
  }

  #act(step, node, host) {
    const { version } = this.settings;
    const join = () => {
      assert.equal(host.holds, 'nothing', `${node.name} joins without a reset`);
      assert.equal(host.packages, version, `${node.name} joins unprepared`);
      assert(!this.kubeNodes.has(node.name) || step.kind === 'restore', `the Node ${node.name} exists already`);
      assert(
        this.#masterVersions().every((other) => minor(other) === minor(version)),
        'a node joins masters of another version',
      );
      host.holds = 'member';
      host.membership = {
        ...node,
        ip: host.ip,
        foundation: fixedSettingsOf(this.settings),
        version,
        newestVersion: version,
      };
      host.membership.configuration = this.digests.configuration;
      this.kubeNodes.set(node.name, { draining: false, marked: false });
      if (!node.controlPlane) return;
      host.membership.certificatesEndAt = this.now + 365 * DAY;
      assert(
        this.#members().every(({ healthy }) => healthy),
        'kubeadm lets no master join while a member is down',
      );
      this.etcd.push({ id: String(++this.#ids), name: node.name, ip: host.ip, learner: false });
    };
    switch (step.kind) {
      case 'prepare':
        Object.assign(host, { claimed: true, preparation: this.digests.preparation });
        if (host.holds !== 'member') host.packages = version;
        return;
      case 'init':
        assert.equal(++this.inits, 1, 'init runs twice');
        this.identity = 'sha256:one';
        return join();
      case 'restore':
        Object.assign(host, { holds: 'nothing', packages: version, staged: [] });
        this.etcd = [];
        return join();
      case 'joinMaster':
      case 'joinWorkers':
        return join();
      case 'publishKubeconfig':
        return void (this.kubeconfigCurrent = true);
      case 'route':
        return void (host.routes = this.#routes());
      case 'applyManifests':
        return void (this.manifests = this.digests.manifests);
      case 'mark':
        return void (this.kubeNodes.get(node.name).marked = true);
      case 'drain':
      case 'uncordon':
        return void (this.kubeNodes.get(node.name).draining = step.kind === 'drain');
      case 'dropMember':
        return void (this.etcd = this.etcd.filter(({ id }) => id !== step.id));
      case 'reset':
        assert(
          this.restore || !this.etcd.some(({ name }) => name === node.name) || host.holds !== 'member',
          'an etcd member is wiped',
        );
        Object.assign(host, { holds: 'nothing', membership: undefined, routes: undefined });
        if (step.release) Object.assign(host, { claimed: false, preparation: undefined });
        return;
      case 'deleteNode':
        return void this.kubeNodes.delete(node.name);
      case 'reconfigure':
        host.membership.configuration = this.digests.configuration;
        if (!this.kubeNodes.has(node.name)) this.kubeNodes.set(node.name, { draining: false, marked: false });
        return;
      case 'upgrade':
        assert(
          [0, 1].includes(minor(version) - minor(host.membership.version)),
          'an upgrade skips a version or goes back',
        );
        if (node.controlPlane)
          assert(
            this.#members().every(({ healthy, learner }) => healthy || learner),
            'a master restarts while another is down',
          );
        else
          assert(
            this.#masterVersions().every((other) => other === version),
            'a kubelet gets ahead of an API server',
          );
        Object.assign(host.membership, { version, newestVersion: version });
        host.packages = version;
        this.kubeNodes.get(node.name).draining = false;
        return;
      case 'renewCertificates':
        return void (host.membership.certificatesEndAt = this.now + 365 * DAY);
    }
  }
}
