import { createHash } from 'node:crypto';
import { isIPv4 } from 'node:net';
import { STABLE_NAME } from '../../domain/features/api-endpoint/endpoint.js';
import { CNI_FOLDER, CONTAINERD_CONFIG } from '../../domain/features/containerd/config-file.js';
import { caFactsOf } from '../../domain/kubeadm/ca/facts.js';
import { CA_FILE, ROTATION } from '../../domain/kubeadm/ca/stages.js';
import { KUBE_PROXY } from '../../domain/kubeadm/gate/kube-proxy.js';
import { ownerFile, type NodeReport } from '../../domain/kubeadm/hosts/node-report.js';
import { identityOf } from '../../domain/kubeadm/kubeconfig.js';
import { parsePatchRecord } from '../../domain/kubeadm/patching/patches.js';
import { parseSettingsRecord } from '../../domain/kubeadm/state/accepted.js';
import { hardwareNote, moveRecord } from '../../domain/kubeadm/state/move-records.js';
import { parsePrefetch } from '../../domain/kubeadm/state/prefetch-record.js';
import { parseUpgradeRecord } from '../../domain/kubeadm/state/upgrade-record.js';
import type { NodeQuery, ObservedNode } from '../../domain/node/observed.js';
import { manifestPath, PATHS, PKI } from '../../domain/node/paths.js';
import { versionIn } from '../../domain/node/version.js';
import { PODS } from '../../domain/resource/builtin.js';
import { parseJson } from '../../domain/resource/json.js';
import { digestOf } from '../../domain/resource/names.js';
import type { HostCalls } from './calls.js';
import { apiAddressOn, clusterOf, clustersAt } from './cluster.js';
import { reportChanges } from './kept-changes.js';
import type { SimulatedMachine } from './machine.js';
import { podNetworkOf } from './pod-network.js';

export const SUPER_ADMIN_CONF = '/etc/kubernetes/super-admin.conf';

export function systemOf(machine: SimulatedMachine): Pick<HostCalls, 'files' | 'packages' | 'services' | 'node'> {
  const { files, packages, site } = machine;
  return {
    files: {
      read: (path) => files.get(path),
      write: (path, content) => machine.write(path, content),
      remove: (paths) => machine.remove(...paths),
      list: (paths) =>
        [...new Set(paths.flatMap((path) => machine.below(path)))]
          .sort()
          .map((path) => ({ path, size: files.get(path)?.length ?? 0 })),
      makePrivateFolder: () => undefined,
    },
    packages: {
      sourceOf: () => undefined,
      versionsAt: () => ['1.33.4-1.1', '1.34.3-1.1'],
      ensure(wishes, options) {
        if (options?.repository?.keyUrl.startsWith('https:') && !packages.has('ca-certificates'))
          throw machine.problem('retry', 'RepositoryUnreachable', 'No system certificates available.');
        const wanted = wishes.map(({ name, version }) => ({
          name,
          version: version?.replace('-*', '') ?? packages.get(name) ?? '1.7.28',
        }));
        const unmet = wanted.filter(({ name, version }) => packages.get(name) !== version);
        for (const { name, version } of unmet) packages.set(name, version);
        for (const { name } of wishes.filter(({ hold }) => hold)) machine.held.add(name);
        return { changes: unmet.map(({ name, version }) => `installed ${name} ${version}`), pendingRestarts: [] };
      },
    },
    services: {
      enable: (name) => {
        const service = machine.service(name);
        if (service.running) service.enabled = true;
        else service.start(site.now);
      },
      restart: (name) => machine.service(name).start(site.now),
      stop: (name) => machine.service(name).stop({ disables: false }),
      isRunning: (name) => machine.service(name).running,
    },
    node: {
      report: () => reportOf(machine),
      identify: () => reportOf(machine),
      health: () => machine.health(),
      kubeProxyHealth() {
        const { objects, proxies } = clusterOf(machine) ?? {};
        const pods = objects?.list(PODS).filter(({ spec }) => spec?.nodeName === machine.member?.name) ?? [];
        const answers = pods.some(({ metadata }) => proxies?.get(metadata.uid ?? '')?.answers(site.now));
        return { now: site.now, complaint: answers ? undefined : `Failed to connect to ${KUBE_PROXY.name}` };
      },
      observe: (query) => observe(machine, query),
      fingerprint: (query) => digestOf([observe(machine, query), machine.hardware]),
      setKernel(items) {
        const refused = items.find((item) => !machine.kernel.set(item));
        if (refused) throw machine.problem('retry', 'CommandFailed', `the kernel refuses ${refused.name}.`);
      },
      updateBootLoader: () => machine.kernel.updateBootLoader(),
      turnSwapOff: () => void (machine.swapOn = false),
      containerdVersion: () => packages.get('containerd'),
      containerdConfig: () => machine.text(CONTAINERD_CONFIG) ?? '',
      criError: () => undefined,
      replaceShims() {
        machine.note('replace shims');
        machine.pods.clear();
        machine.kubelet.start(site.now);
      },
      linkCniPlugins: () => void machine.write(`${CNI_FOLDER}/bridge`, ''),
      pointStableName: (address) => pointStableName(machine, address),
      addRoutes(script) {
        const gateways = script.match(/(?<= via )[\d.]+/g) ?? [];
        const isOffLink = (address: string): boolean =>
          (site.machines.get(address) ?? machine).segment !== machine.segment || !machine.sharesSubnetWith(address);
        if (gateways.some(isOffLink))
          throw machine.problem('retry', 'RoutingFailed', 'Error: Nexthop has invalid gateway.');
      },
      ...podNetworkOf(machine),
      tryLogin(origin, { password }) {
        const right = site.logins.get(origin);
        return right ? { isRefused: password !== right } : { silence: 'Could not resolve host.' };
      },
      tryProxy(proxy) {
        const { origin, password } = new URL(proxy);
        const right = site.logins.get(origin);
        return right ? { isRefused: password !== right } : { silence: 'Could not resolve proxy.' };
      },
      findRegistry(url) {
        const isKnown = [...site.mirrors].some((api) => new URL(api).host === new URL(url).host);
        return { isRegistry: site.mirrors.has(url), silence: isKnown ? undefined : 'Could not resolve host.' };
      },
      reachesApi(url, ca) {
        const cluster = clustersAt(site).get((ca ? identityOf(ca) : machine.identity) ?? '');
        const { hostname } = new URL(url);
        if (!cluster || !packages.has('curl')) return false;
        return isIPv4(hostname) ? cluster.answersAt(hostname) : cluster.isReachedFrom(machine);
      },
      createOnce(path, text) {
        if (!files.has(path)) machine.write(path, text);
        return machine.text(path) ?? '';
      },
      fetch(url, { reason }) {
        throw machine.problem('retry', reason, `a simulated host cannot fetch ${url}.`);
      },
    },
  };
}

export function pointStableName(machine: SimulatedMachine, address?: string): void {
  const others = (machine.text('/etc/hosts') ?? '').replace(new RegExp(`^.* ${STABLE_NAME}\n`, 'm'), '');
  machine.write('/etc/hosts', address ? `${others}${address} ${STABLE_NAME}\n` : others);
}

function observe(machine: SimulatedMachine, query: NodeQuery): ObservedNode {
  const { files, packages, held, kernel } = machine;
  const found = <T>(names: string[], valueOf: (name: string) => T | undefined): Record<string, T> =>
    Object.fromEntries(names.map((name) => [name, valueOf(name)]).filter(([, value]) => value !== undefined)) as Record<
      string,
      T
    >;
  const sysctls = query.kernel.filter((key) => key.startsWith('sysctl:')).map((key) => key.replace('sysctl:', ''));
  return {
    texts: found(query.texts, (path) => machine.text(path)),
    hashes: found(
      query.hashes.flatMap((path) => machine.below(path)),
      (path) =>
        createHash('sha256')
          .update(files.get(path) ?? '')
          .digest('hex'),
    ),
    kernel: found(query.kernel, (key) => kernel.valueOf(key)),
    mayComeWithModule: sysctls.filter((name) => kernel.lacksFolderOf(name)),
    packages: found(query.packages, (name) =>
      packages.has(name) ? { version: packages.get(name) ?? '', held: held.has(name) } : undefined,
    ),
    enabled: query.services.filter((name) => machine.service(name).enabled),
    swapOn: machine.swapOn,
  };
}

function reportOf(machine: SimulatedMachine): NodeReport {
  const { address, files, packages } = machine;
  const text = (path: string): string | undefined => machine.text(path)?.trim();
  const virtualIp = clusterOf(machine)?.virtualIp;
  const addresses = [{ device: 'eth0', address, prefix: 16 }];
  if (virtualIp?.holder === machine) addresses.push({ device: 'eth0', address: virtualIp.address, prefix: 32 });
  const record = parseSettingsRecord(text(PATHS.accepted) ?? '');
  return {
    system: {
      ...{ os: ['debian'], architecture: 'x86_64', systemd: true, cpus: 4, memoryMiB: 8192, cgroupVersion: 2 },
      ...{ clockSkewSeconds: machine.clockSkewSeconds, listeningPorts: [], machineId: machine.machineId, addresses },
      hardware: machine.hardware,
      swapOn: machine.swapOn,
      containerd: packages.get('containerd'),
      runtimePackage: packages.has('containerd') ? 'containerd' : undefined,
      boot: machine.boot,
      cniConfigs: machine.below('/etc/cni/net.d'),
    },
    patches: parsePatchRecord(text(PATHS.patches) ?? ''),
    ip: address,
    hasKubernetes: files.has(`${PKI}/ca.crt`),
    identity: machine.identity,
    ca: caFactsOf({
      ca: text(CA_FILE) ?? '',
      otherCas: [text(`${PKI}/etcd/ca.crt`) ?? ''],
      ownLogin: text(PATHS.ownLogin) ?? '',
      record: text(ROTATION.record) ?? '',
    }),
    owner: parseJson(ownerFile, text(PATHS.owner) ?? ''),
    member: machine.markedAs,
    hardwareNote: parseJson(hardwareNote, text(PATHS.hardware) ?? ''),
    move: parseJson(moveRecord, text(PATHS.move) ?? ''),
    apiAddress: apiAddressOn(machine),
    begun: files.has(PATHS.begun),
    asAdopted: files.has(PATHS.asAdopted),
    unproven: files.has(PATHS.unproven),
    ranInit: files.has(SUPER_ADMIN_CONF),
    busy: false,
    versions: {
      kubeadm: packages.get('kubeadm'),
      kubelet: packages.get('kubelet'),
      apiserver: versionIn(text(manifestPath('kube-apiserver'))),
      etcd: versionIn(text(manifestPath('etcd'))),
      upgrading: text(PATHS.upgrading),
      upgraded: text(PATHS.upgraded),
    },
    prepared: text(PATHS.prepared),
    configured: text(PATHS.configured),
    restored: text(PATHS.restored),
    restoring: files.has(PATHS.restoring) || undefined,
    routes: text(PATHS.routes),
    staged: machine.below(PATHS.staged).map((path) => {
      const request = path.slice(PATHS.staged.length + 1).replace('.tar.gz', '');
      return { request, ageMs: machine.stagedAgeMs, begun: request === text(`${PATHS.unpacked}/request`) };
    }),
    certificatesEndAt: machine.certificatesEndAt,
    kubeletLoginEndsAt: machine.kubeletLoginEndsAt,
    upgrade: parseUpgradeRecord(text(PATHS.upgrade) ?? ''),
    prefetch: parsePrefetch(text(PATHS.prefetch) ?? '', false),
    changes: reportChanges(machine),
    record,
    lastConfig: machine.isMaster && !record ? text(PATHS.config) : undefined,
    snapshotFor: text(PATHS.snapshotFor),
  };
}
