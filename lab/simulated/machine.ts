import { randomBytes, randomUUID } from 'node:crypto';
import type { KeepOrder } from '../../adapters/kubeadm/kubeadm-host.js';
import type { KeptChange, NodeHealth } from '../../domain/kubeadm/gate/node-health.js';
import type { EtcdPeer, PeerRedirect } from '../../domain/kubeadm/hosts/etcd-peers.js';
import { memberFile, type MemberFile } from '../../domain/kubeadm/hosts/node-report.js';
import { identityOf } from '../../domain/kubeadm/kubeconfig.js';
import type { Boot } from '../../domain/kubeadm/patching/patches.js';
import type { Hardware } from '../../domain/kubeadm/state/move-records.js';
import { contains } from '../../domain/network/subnets.js';
import type { Component } from '../../domain/node/items.js';
import {
  ADMIN_CONF,
  KUBELET_CONFIG,
  KUBELET_FLAGS,
  manifestPath,
  PATHS,
  PKI,
  STATE,
  STATIC_PODS,
} from '../../domain/node/paths.js';
import { parseJson } from '../../domain/resource/json.js';
import { Problem, type Remedy } from '../../domain/resource/problem.js';
import type { Fault } from './faults.js';
import { SimulatedKernel } from './kernel.js';
import { parsedOnce } from './parsed-once.js';
import { SimulatedProcess } from './process.js';
import { signingCasOf } from './trust.js';

// The old pod goes on answering for a while after its manifest has changed.
const MANIFEST_DELAY_SECONDS = 14;
// sshd answers for a moment after a reboot has been asked for.
const [SHUTDOWN_SECONDS, BOOT_SECONDS] = [4, 25];
const YEAR_SECONDS = 365 * 86_400;
const FIRST_KERNEL = '6.1.0';

const CPU_STATE = '/var/lib/kubelet/cpu_manager_state';
export const PEER_CERTIFICATE = `${PKI}/etcd/peer.crt`;
const CA = `${PKI}/ca.crt`;

const textIn = parsedOnce((text) => text);
const memberIn = parsedOnce((text) => parseJson(memberFile, text));
const identityIn = parsedOnce(identityOf);

/** What all machines of a site share. */
export interface Surroundings {
  /** In seconds. */
  now: number;
  faults: Fault[];
  machines: Map<string, SimulatedMachine>;
  /** The password of each registry that answers, by its origin. */
  logins: Map<string, string>;
  /** The URLs at which a registry's API answers. */
  mirrors: Set<string>;
  /** The newest version of each package. `linux-image` is the kernel. */
  updates: Map<string, string>;
  /** What was started or done where, in order. */
  journal: { address: string; event: string; config?: string }[];
  advance(seconds: number): void;
}

export interface StoredChange extends Omit<KeptChange, 'replaced'> {
  copies: Map<string, Buffer | undefined>;
  tries: number;
  readers: KeepOrder['readers'];
  bootId: string;
  /** A boot starts its count again. */
  timer?: { at: number; seconds: number; fire: () => void };
  healthAtExpiry?: NodeHealth;
}

/** A host: its disk, and the processes that Kubernetes needs. */
export class SimulatedMachine {
  isOn = true;
  /** The worker cannot reach it, though its site can. */
  isCutOff = false;
  swapOn = false;
  /** A route's gateway must be on the host's own. */
  segment = 1;
  readonly machineId = randomBytes(16).toString('hex');
  readonly firstAddress: string;
  hardware: Hardware = { uuid: randomBytes(16).toString('hex'), macs: [] };
  clockSkewSeconds = 0;
  redirects: PeerRedirect[] = [];
  /** The members as its etcd knows them, if it has missed a vote on their URLs. */
  stalePeers?: EtcdPeer[];
  certificatesEndAt?: number;
  kubeletLoginEndsAt?: number;
  /** Why containerd makes no new pod with this configuration, if it does not. */
  sandboxFault?: (config: string) => string | undefined;
  /** How long a backup has been waiting for its restore. */
  stagedAgeMs = 0;
  readonly files = new Map<string, Buffer>([['/etc/hosts', Buffer.from('127.0.0.1 localhost\n')]]);
  /** By process: the certificates and keys that it found as it started. */
  readonly filesAtStart = new Map<string, Map<string, Buffer>>();
  readonly packages = new Map<string, string>();
  readonly held = new Set<string>();
  readonly kernel = new SimulatedKernel((folder) =>
    this.below(folder).flatMap((path) => this.text(path)?.split('\n').filter(Boolean) ?? []),
  );
  /** The nodes from which its firewall drops pod traffic. */
  readonly dropsPodsOf = new Set<SimulatedMachine>();
  readonly images = new Set<string>();
  readonly changes = new Map<Component, StoredChange>();
  private readonly services = new Map<string, SimulatedProcess>();
  readonly pods = new Map<string, SimulatedProcess>();
  private readonly changedAt = new Map<string, number>();
  /** Until it has reached its API server, a kubelet replaces none of the static pods that it has started with. */
  private manifestsBeforeApi?: Map<string, string | undefined>;
  kubeletVersion = '';
  runtime = 'containerd://1.7.28';
  builtByHand?: MemberFile;
  /** A reboot leaves it off, until this is unset. */
  staysOff = false;
  private run: { id: string; kernel: string; endsAt?: number } = { id: randomUUID(), kernel: FIRST_KERNEL };

  constructor(
    readonly site: Surroundings,
    public address: string,
  ) {
    this.firstAddress = address;
  }

  text(path: string): string | undefined {
    return textIn(this.files.get(path));
  }

  write(path: string, content: string | Buffer): boolean {
    const isNew = this.files.get(path)?.equals(Buffer.from(content)) !== true;
    this.files.set(path, Buffer.from(content));
    return isNew;
  }

  below(folder: string): string[] {
    return [...this.files.keys()].filter((path) => path === folder || path.startsWith(`${folder}/`)).sort();
  }

  remove(...paths: string[]): void {
    for (const path of paths.flatMap((folder) => this.below(folder))) this.files.delete(path);
  }

  get member(): MemberFile | undefined {
    return this.builtByHand ?? this.markedAs;
  }

  get markedAs(): MemberFile | undefined {
    return memberIn(this.files.get(PATHS.member));
  }

  /** Turns a node into one that Metalflow has never touched. */
  removeMarks(): void {
    this.builtByHand = this.member;
    this.remove(STATE);
  }

  get identity(): string | undefined {
    return identityIn(this.files.get(CA));
  }

  get isMaster(): boolean {
    return this.files.has(ADMIN_CONF);
  }

  get kubelet(): SimulatedProcess {
    return this.service('kubelet');
  }

  get isReachable(): boolean {
    return this.isOn && !this.isCutOff && !(this.kubelet.running && this.kubelet.fault?.effect === 'cutsLink');
  }

  service(name: string): SimulatedProcess {
    const service = this.services.get(name) ?? this.newProcess(name, () => this.configOfService(name));
    this.services.set(name, service);
    return service;
  }

  private configOfService(name: string): string {
    if (name !== 'kubelet') return '';
    this.kubeletVersion = this.packages.get('kubelet') ?? '';
    this.manifestsBeforeApi = new Map(STATIC_PODS.map((pod) => [pod, this.text(manifestPath(pod))]));
    return this.text(KUBELET_CONFIG) ?? '';
  }

  newProcess(name: string, readConfig: () => string): SimulatedProcess {
    return new SimulatedProcess(() => {
      const config = readConfig();
      this.filesAtStart.set(name, new Map([...this.files].filter(([path]) => path.startsWith(PKI))));
      // A process reads the files that it is pointed to as it starts, and does not start without them.
      const paths =
        config.match(/\/etc\/(metalflow\/files\/[-\w.]+|kubernetes\/(pki\/encryption|metalflow-audit))\/[-\w.]+/g) ??
        [];
      const lacking = paths.find((path) => !this.files.has(path));
      const read = [config, ...paths.map((path) => `# ${JSON.stringify(this.text(path))}`)].join('\n');
      this.note(`start ${name}`, read);
      const fault = this.site.faults.find(
        ({ process, when }) =>
          process === name && when(read, this.member?.name ?? '', this.packages.get('kubelet') ?? ''),
      );
      const words = lacking ? `open ${lacking}: no such file` : !fault && this.objectionOf(name, config);
      return { config, fault: words ? { process: name, when: () => true, effect: 'exits', words } : fault };
    });
  }

  private objectionOf(process: string, config: string): string | undefined {
    if (process === 'kubelet') return this.checkLogin() ?? this.restoreCpuState(config);
    if (process === 'kube-controller-manager' && signingCasOf(this, config).length > 1)
      return 'error reading CA cert file: expected 1 certificate, found 2';
    const isBound = process !== 'etcd' || this.peerAddresses[0] === this.address;
    return isBound ? undefined : 'bind: cannot assign requested address';
  }

  /** Those in etcd's peer certificate. etcd listens on the first. */
  get peerAddresses(): string[] {
    return this.text(PEER_CERTIFICATE)?.split(' ') ?? [this.address];
  }

  /** They have ended, or its clock is so far off that it takes them for that, or for not yet valid. */
  get hasUselessCertificates(): boolean {
    return (this.certificatesEndAt ?? Infinity) < Date.now() || Math.abs(this.clockSkewSeconds) > YEAR_SECONDS;
  }

  sharesSubnetWith(address: string): boolean {
    return contains(`${this.address}/16`, address);
  }

  /** The address that its kubelet was given. */
  get nodeIp(): string {
    return /--node-ip=([\d.]+)/.exec(this.text(KUBELET_FLAGS) ?? '')?.[1] ?? this.address;
  }

  private checkLogin(): string | undefined {
    return (this.kubeletLoginEndsAt ?? Infinity) < Date.now() + this.clockSkewSeconds * 1000
      ? 'the client certificate is expired'
      : undefined;
  }

  /** A kubelet refuses the state of another CPU manager policy. Gives what it then says. */
  private restoreCpuState(config: string): string | undefined {
    const policy = /^cpuManagerPolicy: (\w+)/m.exec(config)?.[1] ?? 'none';
    const stored = this.text(CPU_STATE) ?? policy;
    if (stored === policy) return void this.write(CPU_STATE, policy);
    return `could not restore state from checkpoint: configured policy "${policy}" differs from state checkpoint policy "${stored}"`;
  }

  note(event: string, config?: string): void {
    this.site.journal.push({ address: this.address, event, config });
  }

  problem(remedy: Remedy, reason: string, message: string): Problem {
    return new Problem({ remedy, reason, message: `${this.member?.name ?? this.address}: ${message}` });
  }

  restartPods(pods: string[]): void {
    for (const pod of pods) this.pods.get(pod)?.exit(this.site.now);
    this.kubelet.start(this.site.now);
  }

  serves(pod: string): boolean {
    return this.isOn && this.pods.get(pod)?.serves(this.site.now) === true;
  }

  health(): NodeHealth {
    const { now } = this.site;
    return {
      now,
      hasMoved: (this.member && this.member.ip !== this.address) || undefined,
      containerd: this.service('containerd').health,
      kubelet: { ...this.kubelet.health, answers: this.kubelet.answers(now) },
      pods: Object.fromEntries(
        [...this.pods].map(([name, pod]) => [name, { ...pod.health, container: pod.container }]),
      ),
    };
  }

  get boot(): Boot {
    const { id, kernel, endsAt } = this.run;
    return { id, kernel, isOutdated: kernel !== this.newestKernel, isEnding: endsAt !== undefined, otherRebooters: [] };
  }

  private get newestKernel(): string {
    return this.packages.get('linux-image') ?? FIRST_KERNEL;
  }

  reboot(): void {
    this.run.endsAt ??= this.site.now + SHUTDOWN_SECONDS;
  }

  private followReboot(endsAt: number): void {
    const { now } = this.site;
    this.isOn = now < endsAt;
    if (now < endsAt + BOOT_SECONDS || this.staysOff) return;
    this.note('boot');
    this.powerOn();
  }

  /** Nothing runs, and no reboot goes on, until `powerOn`. */
  cutPower(): void {
    this.isOn = false;
    this.run.endsAt = undefined;
  }

  powerOn(): void {
    this.isOn = true;
    this.run = { id: randomUUID(), kernel: this.newestKernel };
    this.pods.clear();
    this.remove('/run');
    this.redirects = [];
    this.kernel.boot();
    for (const change of this.changes.values())
      if (change.timer) change.timer.at = this.site.now + change.timer.seconds;
    for (const service of this.services.values()) if (service.running) service.start(this.site.now);
  }

  tick(): void {
    if (this.run.endsAt) this.followReboot(this.run.endsAt);
    if (!this.isOn) return;
    const { now } = this.site;
    for (const service of this.services.values()) service.tick(now);
    for (const { timer } of this.changes.values()) if (timer && now >= timer.at) timer.fire();
    if (this.serves('kube-apiserver')) this.manifestsBeforeApi = undefined;
    if (this.kubelet.answers(now)) for (const name of STATIC_PODS) this.followManifest(name);
  }

  private followManifest(name: string): void {
    const { now } = this.site;
    const manifest = this.manifestsBeforeApi?.get(name) ?? this.text(manifestPath(name));
    const pod = this.pods.get(name);
    if (manifest === pod?.config) {
      this.changedAt.delete(name);
      return pod?.tick(now);
    }
    this.changedAt.set(name, this.changedAt.get(name) ?? now);
    if (pod?.running && now < (this.changedAt.get(name) ?? 0) + MANIFEST_DELAY_SECONDS) return;
    this.changedAt.delete(name);
    this.pods.delete(name);
    if (manifest === undefined) return;
    const next = this.newProcess(name, () => manifest);
    this.pods.set(name, next);
    next.start(now);
  }
}
