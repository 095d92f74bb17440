import { caFactsOf } from '../../domain/kubeadm/ca/facts.js';
import { afterTimer, type KeptChange } from '../../domain/kubeadm/gate/node-health.js';
import { parseHardware, type Identification } from '../../domain/kubeadm/hosts/hardware.js';
import { memberFile, ownerFile, type NodeReport } from '../../domain/kubeadm/hosts/node-report.js';
import { endOf, identityOf } from '../../domain/kubeadm/kubeconfig.js';
import { parsePatchRecord } from '../../domain/kubeadm/patching/patches.js';
import { parseSettingsRecord } from '../../domain/kubeadm/state/accepted.js';
import { hardwareNote, moveRecord } from '../../domain/kubeadm/state/move-records.js';
import { parsePrefetch } from '../../domain/kubeadm/state/prefetch-record.js';
import { parseUpgradeRecord } from '../../domain/kubeadm/state/upgrade-record.js';
import type { HostAddress } from '../../domain/node/context.js';
import { COMPONENTS, type Component } from '../../domain/node/items.js';
import { versionIn } from '../../domain/node/version.js';
import { parseJson } from '../../domain/resource/json.js';
import { parseFields } from './commands.js';
import { parseHealth } from './parse-health.js';

interface Occasion {
  /** The host's clock was read between these two times. */
  from: number;
  to: number;
  mac?: string;
}

/** The output of `report.sh`. */
export function parseReport(output: string, { from, to, mac }: Occasion): NodeReport {
  const fields = parseFields(output);
  const text = (name: string): string => fields.get(name)?.trim() ?? '';
  const version = (name: string): string | undefined => versionIn(text(name));
  const packages = new Map(
    text('packages')
      .split('\n')
      .map((row) => [wordsOf(row)[0], versionIn(wordsOf(row)[1])]),
  );
  const time = Number(text('time')) * 1000;
  const addresses = [...text('addresses').matchAll(/^\d+: (\S+)\s+inet ([\d.]+)(?: peer [\d.]+)?(?:\/(\d+))?/gm)].map(
    ([, device = '', address = '', prefix = '32']): HostAddress => ({ device, address, prefix: Number(prefix) }),
  );
  const ends = [...fields].flatMap(([name, pem]) => (name.startsWith('certificate:') ? (endOf(pem) ?? []) : []));
  const identification = parseIdentification(fields);
  return {
    ...identification,
    system: {
      ...identification.system,
      os: wordsOf(text('os')),
      architecture: text('architecture'),
      systemd: text('systemd') !== '',
      cpus: Number(text('cpus')),
      memoryMiB: Math.floor(Number(/\d+/.exec(text('memory'))?.[0] ?? 0) / 1024),
      swapOn: text('swap') !== '',
      clockSkewSeconds: Math.round((time - Math.min(Math.max(time, from), to)) / 1000),
      machineId: text('machineId'),
      cgroupVersion: text('cgroup2') ? 2 : 1,
      containerd: version('containerd'),
      runtimePackage: ['containerd', 'containerd.io'].find((name) => packages.has(name)),
      boot: {
        id: text('bootId'),
        kernel: text('kernel'),
        isOutdated: text('bootOutdated') !== '',
        isEnding: text('rebootAsked') !== '',
        otherRebooters: wordsOf(text('otherRebooters')),
      },
      listeningPorts: [...text('listeners').matchAll(/^LISTEN +\d+ +\d+ +\S+:(\d+) /gm)].map(([, port]) =>
        Number(port),
      ),
      addresses,
      cniConfigs: text('cniConfigs').split('\n').filter(Boolean),
      loopbackResolver: text('loopbackResolver').split(':')[0] || undefined,
      destinations: fields.has('destinations') ? wordsOf(text('destinations')) : undefined,
      ufw: text('ufw') || undefined,
      lostSystemdCgroup: text('cgroupDriver') !== '' && !text('cgroupDriver').includes('SystemdCgroup = true'),
    },
    patches: parsePatchRecord(text('patches.json')),
    ip: chooseAddress(addresses, text, mac),
    hasKubernetes: text('traces') !== '',
    identity: identityOf(text('ca')),
    ca: caFactsOf({
      ca: text('ca'),
      otherCas: [text('front-proxy-ca'), text('etcd/ca')],
      ownLogin: text('ownLogin'),
      record: text('caRotation'),
    }),
    owner: parseJson(ownerFile, text('owner.json')),
    move: parseJson(moveRecord, text('move.json')),
    apiAddress: wordsOf(text('stableName'))[0],
    begun: text('begun') !== '',
    asAdopted: text('as-adopted') !== '',
    unproven: text('unproven') !== '',
    ranInit: text('certificate:super-admin') !== '',
    busy: text('busy') !== '',
    versions: {
      kubeadm: packages.get('kubeadm'),
      kubelet: packages.get('kubelet'),
      apiserver: version('apiserver'),
      etcd: version('etcd'),
      upgrading: version('upgrading'),
      upgraded: version('upgraded'),
    },
    prepared: text('prepared') || undefined,
    configured: text('configured') || undefined,
    restored: text('restored') || undefined,
    restoring: text('restoring') !== '' || undefined,
    routes: text('routes.sh') || undefined,
    staged: [...text('staged').matchAll(/^(\d+) .*\/([-\w]+)\.tar\.gz$/gm)].map(([, at, request = '']) => ({
      request,
      ageMs: time - Number(at) * 1000,
      begun: request === text('unpacked'),
    })),
    changes: COMPONENTS.flatMap((component) => parseChange(component, (name) => text(`change:${component}:${name}`))),
    record: parseSettingsRecord(text('accepted.json')),
    lastConfig: text('lastConfig') || undefined,
    snapshotFor: text('snapshot-for') || undefined,
    upgrade: parseUpgradeRecord(text('upgrade.json')),
    prefetch: parsePrefetch(text('prefetch.json'), text('prefetching') !== ''),
    kubeletLoginEndsAt: fields.has('kubeletLogin') ? (endOf(text('kubeletLogin')) ?? 0) : undefined,
    certificatesEndAt: ends.length ? Math.min(...ends) : undefined,
  };
}

/** What `identify` has printed. */
export function parseIdentification(fields: Map<string, string>): Identification {
  const text = (name: string): string => fields.get(name)?.trim() ?? '';
  return {
    member: parseJson(memberFile, text('member.json')),
    hardwareNote: parseJson(hardwareNote, text('hardware.json')),
    system: { hardware: parseHardware(text('uuid'), wordsOf(text('macs'))) },
  };
}

const wordsOf = (text = ''): string[] => text.split(/\s+/).filter(Boolean);

/** The address that we dial, if the host has it. Behind NAT: that of the node's MAC, else of the default route. */
function chooseAddress(addresses: HostAddress[], text: (name: string) => string, mac?: string): string | undefined {
  const dialled = text('resolved').split(/\s+/);
  const devicesWithMac = text('links')
    .split('\n')
    .filter((line) => mac !== undefined && line.includes(`link/ether ${mac}`))
    .map((line) => /^\d+: ([^:@]+)/.exec(line)?.[1]);
  const defaultDevice = / dev (\S+)/.exec(text('defaultRoute'))?.[1];
  const chosen =
    addresses.find(({ address }) => dialled.includes(address)) ??
    addresses.find(({ device }) => devicesWithMac.includes(device)) ??
    addresses.find(({ device }) => device === defaultDevice) ??
    (addresses.length === 1 ? addresses[0] : undefined);
  return chosen?.address;
}

function parseChange(component: Component, text: (name: string) => string): KeptChange[] {
  const state = (['open', 'passed', 'failed', 'expired'] as const).find((name) => name === text('state'));
  if (!state) return [];
  const change: KeptChange = {
    component,
    state,
    digest: text('digest'),
    request: text('request'),
    order: Number(text('order')),
    keptAt: Number(text('kept-at')),
    replaced: text('replaced').split('\n').filter(Boolean),
    cause: text('words'),
  };
  if (state !== 'expired' || !text('health')) return [change];
  const { isMaster, ...health } = parseHealth(text('health'));
  return [afterTimer(change, health, isMaster, Number(text('tries')))];
}
