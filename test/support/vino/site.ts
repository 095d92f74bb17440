import { IP_POOLS } from '../../../domain/ipam/pool.js';
import { CONFIG_MAPS, DAEMON_SETS, NODES, SECRETS } from '../../../domain/resource/builtin.js';
import { secretData, secretText } from '../../../domain/resource/secret-data.js';
import { VM_HOSTS } from '../../../domain/vino/host-objects.js';
import { BUILDER_ANNOTATION } from '../../../domain/vino/names.js';
import { VINOES } from '../../../domain/vino/schema.js';
import { StandInNodes } from '../../../lab/vino/stand-in-nodes.js';
import { eventually } from '../eventually.js';
import { currentNetwork, DAEMON_SET_TEMPLATE, NETWORK_TEMPLATE, vinoSpec } from './specs.js';

export const RUNTIME = 'vino-system';

export async function prepareRuntime(m) {
  await m.newNamespace(RUNTIME);
  const metadata = { namespace: RUNTIME, name: 'vino-daemonset-template' };
  await m.api.create(CONFIG_MAPS, { metadata, data: { template: DAEMON_SET_TEMPLATE } });
  return new StandInNodes(m.api, RUNTIME);
}

let sites = 0;

/** One test's Vino, with a namespace, hosts and a subnet that no other test has. Hosts go by one letter. */
export class Site {
  n = ++sites;
  ref = { namespace: `s${this.n}`, name: 'lab' };
  labels = { site: this.ref.namespace };

  constructor(m, nodes) {
    this.m = m;
    this.api = m.api;
    this.nodes = nodes;
  }

  async prepare(hosts) {
    await this.m.newNamespace(this.ref.namespace);
    await this.setTemplate(NETWORK_TEMPLATE);
    for (const host of hosts) await this.addHost(host);
    return this;
  }

  addHost = (host, address = undefined) => this.nodes.add(this.host(host), this.labels, address);
  host = (letter) => `${this.ref.namespace}${letter}`;
  ip = (last) => `10.${this.n}.0.${last}`;
  named = (host, vm, suffix = '') => ({
    namespace: RUNTIME,
    name: `${this.ref.namespace}-lab-${this.host(host)}-${vm}${suffix}`,
  });
  daemonSetName = { namespace: RUNTIME, name: `${this.ref.namespace}-lab` };
  poolName = { namespace: RUNTIME, name: `ippool-10-${this.n}-0-0-16` };

  setTemplate(template) {
    const metadata = { namespace: this.ref.namespace, name: 'network-data' };
    return this.api.apply(SECRETS, { metadata, data: secretData({ template }) });
  }

  spec = (changes = {}) =>
    vinoSpec({ nodeSelector: { matchLabels: this.labels }, networks: [currentNetwork(this.n)], ...changes });
  create = (changes = {}, metadata = {}) =>
    this.api.create(VINOES, { metadata: { ...this.ref, ...metadata }, spec: this.spec(changes) });
  edit = (spec) => this.api.patch(VINOES, this.ref, { spec });
  delete = () => this.api.delete(VINOES, this.ref);
  reaches = (readyOrReason) =>
    eventually(async () => {
      const vino = await this.api.get(VINOES, this.ref);
      const current = vino.status.conditions.filter(
        (each) => each.status === 'True' && each.observedGeneration === vino.metadata.generation,
      );
      if (current.some(({ type, reason }) => [type, reason].includes(readyOrReason))) return vino;
      throw new Error(`The Vino is not ${readyOrReason}: ${JSON.stringify(vino.status)}`);
    });
  isGone = () => this.m.isGone(VINOES, this.ref);

  async converge(changes = {}) {
    await this.create(changes);
    return this.reaches('Ready');
  }

  node = (host) => this.api.get(NODES, { name: this.host(host) });
  patchNode = (host, metadata) => this.api.patch(NODES, { name: this.host(host) }, { metadata });
  annotation = async (host) => (await this.node(host)).metadata.annotations?.[BUILDER_ANNOTATION];
  bmh = (host, vm = 'worker-0') => this.api.get(VM_HOSTS, this.named(host, vm));
  patchBmh = (host, vm, patch) => this.api.patch(VM_HOSTS, this.named(host, vm), patch);
  daemonSet = () => this.api.get(DAEMON_SETS, this.daemonSetName);
  pool = () => this.api.get(IP_POOLS, this.poolName);
  heldIps = async () => (await this.pool()).spec.allocatedIPs.map(({ ip }) => ip);

  async secret(host, vm, key) {
    const secret = await this.api.get(
      SECRETS,
      this.named(host, vm, key === 'networkData' ? '-network-data' : '-credentials'),
    );
    return secret && secretText(secret, key);
  }
}

/** As `{ Ready: 'False Progressing', ... }`. */
export const conditionsOf = (vino) =>
  Object.fromEntries(vino.status.conditions.map(({ type, status, reason }) => [type, `${status} ${reason}`]));

export const messageOf = (vino) => vino.status.conditions.find(({ type }) => type === 'Ready').message;
