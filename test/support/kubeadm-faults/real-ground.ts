import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { KUBELET_CONFIG, PATHS, PKI, STATE } from '../../../domain/node/paths.js';
import { isReady } from '../../../domain/resource/builtin.js';
import { eventually } from '../eventually.js';
import { kubeadmCalls, kubeadmFailures, SLOWLY, startWatchedNodes } from '../kubeadm-cluster.js';
import { Ground } from './ground.js';

const KUBECTL = 'kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 5s';
const UPGRADES = ['upgrade apply', 'upgrade node'];
const ONCE_ONLY = ['init --config', 'join', ...UPGRADES];
// A Node goes on reading NotReady for a while after its host is back.
const RECOVERY_MS = 120_000;
let updates = 0;

/** Hosts of the lab, with real sshd, apt and kubeadm. */
export class RealGround extends Ground {
  readonly version = { first: '1.33.4', next: '1.34.3' };
  readonly longestSilenceMs = 10 * 60_000;
  private readonly served = new Set();
  private readonly poweredAt = new Map();
  private isOver = false;
  private readonly watching = this.watchNodes();

  constructor(
    m,
    private readonly site,
  ) {
    super(m, site);
  }

  async stop() {
    this.isOver = true;
    await this.watching;
    await Promise.all(Object.values(this.hosts).map((host) => host.kill()));
  }

  async newHost() {
    return (await startWatchedNodes(this.site, 1))[0];
  }

  async unplug(host) {
    // A host that is rebooting has no cable to pull.
    const isOut = await Promise.resolve()
      .then(() => host.unplug())
      .then(
        () => true,
        () => false,
      );
    return () =>
      isOut &&
      Promise.resolve()
        .then(() => host.plugIn())
        .catch(() => undefined);
  }

  async switchOff(host) {
    this.poweredAt.delete(host);
    await host.kill();
    return () => host.start().then(() => this.poweredAt.set(host, Date.now()));
  }

  /** An update that asks for a reboot. Each life gets a package of its own, at the same two versions. */
  async publishUpdate() {
    const name = `libcore${++updates}`;
    const { packages } = this.site.lab;
    await packages.add({ name, version: '1.0' });
    for (const host of Object.values(this.hosts)) await host.run(`apt-get update; apt-get install -y ${name}`);
    await packages.add({ name, version: '2.0', scripts: { postinst: 'touch /run/reboot-required' } });
    this.update = name;
  }

  async askForRestore({ name: { name } }) {
    const file = join(this.m.stack.folder, `${name}.tar.gz`);
    await eventually(
      async () => expect(await this.m.cli(['backup', name, '-o', file])).toMatchObject({ code: 0 }),
      SLOWLY,
    );
    expect(await this.m.cli(['restore', name, file, '--yes'])).toMatchObject({ code: 0 });
  }

  rebootedTwice() {
    return Object.keys(this.hosts).filter((name) => this.hosts[name].reboots > 1);
  }

  async facts() {
    const hosts = {};
    for (const [name, host] of Object.entries(this.hosts)) hosts[name] = await this.factsOf(host);
    if (!hosts['cp-1'].authority) return { hosts };
    const nodes = await eventually(async () => {
      const items = await this.nodes();
      expect(items.filter((node) => !isReady(node))).toEqual([]);
      return items;
    }, SLOWLY);
    const rowOf = ({ metadata, spec, status }) => [metadata.name, status.nodeInfo.kubeletVersion, !!spec.unschedulable];
    return { hosts, nodes: nodes.map(rowOf) };
  }

  private async factsOf(host) {
    const output = async (script) => (await host.attempt(script)).stdout;
    const done = {};
    for (const words of ONCE_ONLY) done[words] = await kubeadmCalls(host, words);
    // Just after a power cut, kubeadm's own health check may refuse an upgrade, which must then be tried again.
    for (const words of UPGRADES) done[words] -= await kubeadmFailures(host, words);
    return {
      done,
      authority: await output(`cat ${PKI}/ca.crt`),
      kubelet: await output(`cat ${KUBELET_CONFIG}`),
      flags: await output("grep -hE '^ +(- --|image:)' /etc/kubernetes/manifests/*.yaml"),
      packages: await output(`dpkg-query -W -f '\${Status} \${Version}\n' kubeadm kubelet ${this.update ?? ''}`),
      marks: await output(`cat ${PATHS.member} ${PATHS.patches}; ls ${STATE}/changes`),
    };
  }

  private async nodes() {
    return JSON.parse(await this.hosts['cp-1'].run(`${KUBECTL} get nodes -o json`)).items;
  }

  /** As Kubernetes sees them, every few seconds. */
  private async watchNodes() {
    while ((await sleep(4000), !this.isOver)) {
      for (const [host, at] of this.poweredAt) if (Date.now() - at > RECOVERY_MS) this.unpowered.delete(host);
      const nodes = await this.nodes().catch(() => []);
      for (const node of nodes) if (isReady(node)) this.served.add(node.metadata.name);
      const down = nodes
        .filter((node) => node.spec.unschedulable || !isReady(node))
        .map(({ metadata }) => metadata.name);
      // With the one master gone, Kubernetes loses sight of every node.
      if (!this.unpowered.has(this.hosts['cp-1'])) this.noteDown(down.filter((name) => this.served.has(name)));
    }
  }
}
