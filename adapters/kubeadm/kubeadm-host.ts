import type { Duplex } from 'node:stream';
import type { SnapshotTool } from '../../domain/kubeadm/backup/etcd-image.js';
import type { PoolPatches } from '../../domain/kubeadm/config.js';
import type { KubeProxyHealth } from '../../domain/kubeadm/gate/kube-proxy.js';
import type { NodeHealth } from '../../domain/kubeadm/gate/node-health.js';
import type { EtcdPeer, PeerRedirect, PeerView } from '../../domain/kubeadm/hosts/etcd-peers.js';
import type { Identification } from '../../domain/kubeadm/hosts/hardware.js';
import type { MemberFile, NodeReport } from '../../domain/kubeadm/hosts/node-report.js';
import type { Credentials } from '../../domain/kubeadm/kubeconfig.js';
import type { ProbeResult } from '../../domain/kubeadm/network/pod-traffic.js';
import type { MoveRecord } from '../../domain/kubeadm/state/move-records.js';
import type { EtcdMember } from '../../domain/kubeadm/state/observed.js';
import type { PrefetchRecord } from '../../domain/kubeadm/state/prefetch-record.js';
import type { Objection } from '../../domain/kubeadm/upgrade/trial.js';
import type { ProxySettings } from '../../domain/network/proxy.js';
import type { Component, KernelItem, Process } from '../../domain/node/items.js';
import type { NodeQuery, ObservedNode } from '../../domain/node/observed.js';
import type { ServerLogin } from '../../domain/resource/login-secret.js';
import type { Problem, Remedy } from '../../domain/resource/problem.js';
import type { PackageWish } from '../../domain/ssh/packages.js';
import type { SshTarget } from '../../domain/ssh/target.js';
import type { KubeApi } from '../kubernetes/api.js';
import type { OperatingSystem, PackageOptions } from '../os/operating-system.js';

/** What waits are measured by. Simulated hosts have a time of their own. */
export interface Clock {
  /** In seconds, from any start. */
  now(): Promise<number>;
  /** Lasts at least this long. */
  sleep(seconds: number): Promise<void>;
}

/** The kubeadm installer's only way to its hosts. Real ones are reached over SSH, and the lab has simulated ones. */
export interface KubeadmHosts {
  readonly clock: Clock;
  /** Calls `work` only once the machine has proved to be the target. */
  withHost<T>(target: SshTarget, work: (host: KubeadmHost) => Promise<T>): Promise<T>;
  /** A cheap sign that `withHost` is worth trying. */
  answers(target: SshTarget): Promise<boolean>;
}

export interface KubeadmHost extends Pick<KubeadmHosts, 'clock'> {
  /** The SSH key that the host has shown. A simulated host has none. */
  readonly hostKey?: string;
  readonly os: OperatingSystem;
  readonly node: NodeTools;
  readonly kubeadm: Kubeadm;
  readonly etcd: Etcd;
  readonly changes: KeptChanges;
  readonly move: MoveTools;
  /** The API server on this host. */
  api(credentials: Credentials, options?: ApiOptions): KubeApi;
  /** A plain connection to it, for programs that bring their own client. */
  connectToApi(): Promise<Duplex>;
  /** Names the node, and leaves out secrets. */
  problem(remedy: Remedy, reason: string, message: string): Problem;
}

export interface ApiOptions {
  /** Spares the link at the cost of the master's processor. Only for Metalflow's own login. */
  readsOnMaster?: boolean;
}

export interface NodeTools {
  /** With `awaitsCommand`, a long command that an earlier attempt has left running first comes to its end. */
  report(address: string, mac?: string, awaitsCommand?: boolean): Promise<NodeReport>;
  /** Much cheaper than a report. */
  identify(): Promise<Identification>;
  health(): Promise<NodeHealth>;
  /** `address` is that of its health port. */
  kubeProxyHealth(address: string): Promise<KubeProxyHealth>;
  observe(query: NodeQuery): Promise<ObservedNode>;
  /** Changes with anything that the query names, and with the hardware. It is cheap, and gives no content away. */
  fingerprint(query: NodeQuery): Promise<string>;
  /** Loads or unloads these modules, and sets these sysctls. */
  setKernel(items: Pick<KernelItem, 'kind' | 'name' | 'value'>[]): Promise<void>;
  updateBootLoader(): Promise<void>;
  turnSwapOff(): Promise<void>;
  containerdVersion(): Promise<string | undefined>;
  /** containerd's configuration with its defaults and imports. It may hold a registry's password. */
  containerdConfig(): Promise<string>;
  /** Why the running containerd has no CRI, in its own words. */
  criError(): Promise<string | undefined>;
  /** Restarts the pods that still run under the shim of a containerd that has been replaced. */
  replaceShims(): Promise<void>;
  /** Makes the distribution's CNI plugins show where Kubernetes looks for them. */
  linkCniPlugins(): Promise<void>;
  /** With no address, removes the name. */
  pointStableName(address?: string): Promise<void>;
  addRoutes(script: string): Promise<void>;
  /** Answers `dialFromPod` at the address of this container's pod, for as long as that runs. */
  listenInPod(container: string): Promise<void>;
  dialFromPod(container: string, podAddresses: string[]): Promise<ProbeResult>;
  /** The body of a good answer to a request from the host. */
  fetch(url: string, options: { reason: string; proxy?: ProxySettings }): Promise<Buffer>;
  tryLogin(origin: string, login: ServerLogin, proxy?: ProxySettings): Promise<LoginTrial>;
  /** `proxy` is a URL with a login. */
  tryProxy(proxy: string, origin: string): Promise<LoginTrial>;
  findRegistry(url: string, tls: ServerLogin, proxy?: ProxySettings): Promise<RegistryTrial>;
  /** Whether a server there shows the host a certificate of this CA, or else of the node's own. It needs curl. */
  reachesApi(url: string, ca?: string): Promise<boolean>;
  /** Writes a private file unless it is there, and gives what it then holds. */
  createOnce(path: string, text: string): Promise<string>;
}

export interface LoginTrial {
  isRefused?: boolean;
  /** Why the registry gave no verdict. */
  silence?: string;
}

export type RegistryTrial = Pick<LoginTrial, 'silence'> & { isRegistry: boolean };

/** What makes a host a node. It is written down last, by the very command that ran kubeadm. */
export interface NewNode {
  config: string;
  /** The host holds a node, or half of one. */
  wipe: boolean;
  startsVirtualIp: boolean;
  member: string;
  configured: string;
  /** Empty on a worker. */
  record: string;
}

export interface Login {
  user: string;
  groups: string[];
  seconds: number;
}

export interface PlacedFile {
  path: string;
  content: Buffer;
  /** Otherwise a file that is there stays. */
  replaces: boolean;
}

/** One try at a stage of a rotation of the CAs. A second call with the same `id` does nothing. */
export interface CredentialsAttempt {
  id: string;
  restartedPods: string[];
  restartsKubelet: boolean;
}

export interface CredentialsChange extends CredentialsAttempt {
  files: PlacedFile[];
  /** kubeadm's names of the certificates that it renews, with `config`, once the files are there. */
  renews: string[];
  config: string;
  /** A certificate and its key. The kubelet then also asks for a new serving certificate. */
  kubeletLogin?: string;
}

export interface VersionTrial extends Pick<PackageOptions, 'repository' | 'proxy'> {
  /** kubeadm and the kubelet. */
  packages: PackageWish[];
  kubelet: { config: string; patches?: PoolPatches };
  master?: { config: string; ip: string; triesImages: boolean; hasKubeProxy: boolean };
}

export interface PrefetchOrder extends Pick<PackageOptions, 'repository' | 'proxy'> {
  record: PrefetchRecord;
  packages: PackageWish[];
  /** The new kubeadm names the images for each. */
  configs: string[];
  isMaster: boolean;
}

export interface UpgradeOptions {
  /** The first control plane applies the version to the cluster. */
  applies: boolean;
  patches?: string;
  ignoredChecks: string[];
  /** kubeadm's checks can run ahead of the rest, which then leaves them out. */
  part?: 'checks' | 'rest';
}

export interface Replacement {
  /** A second call with the same one gives the outcome of the first. */
  attempt: string;
  /** By path. A pod that has none keeps its manifest. */
  manifests: Partial<Record<string, string>>;
  /** What the certificates are renewed with. */
  config: string;
  isAlone: boolean;
  /** How long etcd may take to come up, and then the other pods. */
  seconds: number;
}

/** Each call that changes the host goes on to its end, whatever becomes of the connection or the worker. */
export interface Kubeadm {
  /** kubeadm's objection to a configuration, if it has one. */
  validate(config: string): Promise<string | undefined>;
  listImages(config: string): Promise<string[]>;
  /** Pulls those that the host lacks. */
  pullImages(config: string): Promise<void>;
  /** By path, the files that kubeadm would write. It writes none. */
  render(config: string, part: 'kubelet' | 'controlPlane', patches?: PoolPatches): Promise<Record<string, string>>;
  /** Fills `PATHS.poolPatches`, for the command that follows. */
  collectPatches(patches: PoolPatches): Promise<void>;
  /** The manifests of kube-proxy's ConfigMap and DaemonSet, among others. */
  renderKubeProxy(config: string): Promise<string>;
  /** The same for CoreDNS's Deployment. */
  renderDns(config: string): Promise<string>;
  /** Has another version's programs check their settings. Only their images stay on the host. */
  tryVersion(trial: VersionTrial): Promise<Objection | undefined>;
  /** Starts a download in place of any other, and does not wait for it. The host marks the record when it is done. */
  startPrefetch(order: PrefetchOrder): Promise<void>;
  stopPrefetch(): Promise<void>;
  /** Stores the configuration in the cluster, where a node that joins or is upgraded reads it. */
  uploadConfig(config: string): Promise<void>;
  /** A kubeconfig whose certificate the cluster's CA has signed. It stays nowhere on the host. */
  issueLogin(config: string, login: Login): Promise<string>;
  issueServerCertificate(config: string): Promise<void>;
  /** Also restarts the control plane and the kubelet. */
  renewCertificates(config: string, isAlone: boolean): Promise<void>;
  /** Stops the kubelet and these static pods, and starts it again. An only master's API server gets less time to end. */
  restartPods(pods: string[], isAlone: boolean): Promise<void>;
  /**
   * Renews the certificates, and restarts the control plane once, with new manifests. If a pod does not come up, the host
   * puts the old ones back, and this gives the pod's words.
   */
  replaceControlPlane(replacement: Replacement): Promise<string | undefined>;
  /** `pem` has a certificate and its key. Also restarts the kubelet. */
  giveKubeletLogin(pem: string): Promise<void>;
  /** Keeps a copy of what it replaces. The kubeconfigs and the controller manager's manifest follow ca.crt. */
  changeCredentials(change: CredentialsChange): Promise<void>;
  putBackCredentials(attempt: CredentialsAttempt): Promise<void>;
  addKubeProxy(config: string): Promise<void>;
  init(node: NewNode, files?: PlacedFile[]): Promise<void>;
  /** `discovery` is a kubeconfig with `token` in it. The configuration must name it as `DISCOVERY_FILE`. */
  join(node: NewNode, access: { discovery: string; token: string; files: PlacedFile[] }): Promise<void>;
  upgrade(version: string, options: UpgradeOptions): Promise<void>;
  /** With `release`, also undoes the preparation, whose files those are. */
  reset(options: { wipe: boolean; release?: string[] }): Promise<void>;
  /** Stops the kubelet and every container for good, and leaves the host half-made with its data. */
  shutOut(): Promise<void>;
  /** Like `init`, on the data that `Etcd.readSnapshot` has made. */
  restore(node: NewNode, request: string): Promise<void>;
}

export const DISCOVERY_FILE = '/run/metalflow-join/discovery.conf';

export interface ArchiveOrder {
  path: string;
  /** The newest `keep` archives of the series stay. */
  series: string;
  keep: number;
  manifest: string;
  record: string;
  tool?: SnapshotTool;
  /** Copies etcd's database file, in place of asking etcd for a snapshot. */
  fromDisk?: boolean;
  files: string[];
}

export interface SnapshotReader {
  image: string;
  tool: SnapshotTool;
}

export interface Etcd {
  /** With `stale` it answers also without a quorum, from what this member last knew. */
  members(options?: { stale?: boolean; withFullness?: boolean }): Promise<EtcdMember[]>;
  removeMember(id: string): Promise<void>;
  /** Drops all but the present revision, and gives the freed pages of this member back. It pauses the member. */
  purge(): Promise<void>;
  /** Does nothing if the archive is there. */
  backUp(order: ArchiveOrder): Promise<void>;
  /** Unpacks a staged archive into `PATHS.unpacked`. */
  unpack(request: string): Promise<void>;
  readSnapshot(request: string, member: { name: string; ip: string }, reader: SnapshotReader): Promise<void>;
}

export interface KeepOrder {
  component: Component;
  digest: string;
  request: string;
  order: number;
  paths: string[];
  /** What restarts when a file is put back. With no path, any file counts. */
  readers: { process: Process; path?: string }[];
  /** After this long the host puts the files back by itself. */
  seconds: number;
}

/** The node gate's memory on a host. `NodeReport.changes` shows it. */
export interface KeptChanges {
  /** A second call for an open change keeps the first copies, and starts the timer again. */
  keep(order: KeepOrder): Promise<void>;
  confirm(component: Component): Promise<void>;
  /** Also restarts what had read the new files. With a `cause`, the change has failed. */
  putBack(component: Component, cause?: string): Promise<void>;
  forget(component: Component): Promise<void>;
  /** Notes the settings that the node now has, and forgets every change. */
  settle(configured: string): Promise<void>;
}

interface Readdressing {
  move: MoveRecord;
  /** What `member.json` holds afterwards. */
  member: MemberFile;
  /** What the stable name stands for. */
  apiAddress?: string;
  /** On a master: what its certificates are made from. */
  config?: string;
  copiesData: boolean;
}

/** What a host does when addresses change. */
export interface MoveTools {
  /**
   * Puts the new address into the node's files and certificates, and restarts the kubelet and the control plane. It goes
   * on to its end, whatever becomes of the connection or the worker.
   */
  readdress(order: Readdressing): Promise<void>;
  etcdPeers(): Promise<PeerView>;
  /** Replaces the host's earlier redirects. A reboot drops them. */
  redirectPeers(ownAddress: string, redirects: PeerRedirect[]): Promise<void>;
  /** Needs a quorum. */
  setPeerUrl(peer: EtcdPeer): Promise<void>;
}
