import { z } from 'zod';
import { parseJson } from '../resource/json.js';
import { sh } from '../ssh/shell.js';
import type { HostAddress, System } from './facts.js';
import { endOf, identityOf } from './kubeconfig.js';
import { PATHS, PKI } from './paths.js';
import { foundation } from './schema.js';
import { versionIn } from './version.js';

const RENEWED_CERTIFICATES = [
  ...['apiserver', 'apiserver-kubelet-client', 'apiserver-etcd-client', 'front-proxy-client'],
  ...['etcd/server', 'etcd/peer', 'etcd/healthcheck-client'],
].map((name) => `${PKI}/${name}.crt`);
const RENEWED_LOGINS = ['admin', 'super-admin', 'controller-manager', 'scheduler'];

/** Only reads, and prints nothing secret. Each line is a name and its value in base64. */
export const REPORT_SCRIPT = sh`exec 2>/dev/null; set +e
field() { printf '%s %s\n' "$1" "$(base64 -w 0)"; }
date +%s | field time
(. /etc/os-release; set +u; echo "$ID $ID_LIKE") | field os
uname -m | field architecture
ls -d /run/systemd/system | field systemd
nproc | field cpus
grep MemTotal /proc/meminfo | field memory
cat /etc/machine-id | field machineId
ls /sys/fs/cgroup/cgroup.controllers | field cgroup2
containerd --version | field containerd
cat /proc/net/tcp /proc/net/tcp6 | grep -E '^ *[0-9]+: [^ ]+ [^ ]+ 0A ' | field listeners
ip -o -4 address show scope global | field addresses
ip -o link show | field links
ip -4 route show default | field defaultRoute
getent ahostsv4 "$ADDRESS" | field resolved
for name in kubeadm kubelet; do dpkg-query -W -f ${'${db:Status-Status} ${Version}'} $name | grep '^installed' | field $name; done
ls -d ${PKI}/ca.crt /etc/kubernetes/kubelet.conf /etc/kubernetes/manifests/*.yaml /var/lib/etcd/member | field traces
cat ${PKI}/ca.crt | field ca
sed -n 's/^ *image: .*://p' /etc/kubernetes/manifests/kube-apiserver.yaml | field apiserver
cat ${PATHS.owner} | field owner
cat ${PATHS.member} | field member
cat ${PATHS.prepared} | field prepared
cat ${PATHS.configured} | field configured
cat ${PATHS.upgraded} | field upgraded
cat ${PATHS.upgrading} | field upgrading
cat ${PATHS.restored} | field restored
cat ${PATHS.routes} | field routes
ls ${PATHS.begun} | field begun
ls ${PATHS.staged} | field staged
for file in ${RENEWED_CERTIFICATES}; do cat "$file" | field "certificate:$file"; done
for name in ${RENEWED_LOGINS}; do
  sed -n 's/^ *client-certificate-data: //p' "/etc/kubernetes/$name.conf" | base64 -d | field "certificate:$name"
done`;

const ownerFile = z.object({ namespace: z.string(), cluster: z.string(), uid: z.string() });
const memberFile = z.object({ name: z.string(), ip: z.string(), controlPlane: z.boolean(), foundation });

export type OwnerFile = z.output<typeof ownerFile>;
export type MemberFile = z.output<typeof memberFile>;

/** What a host says about itself, whoever asks. */
export interface HostReport {
  system: System;
  /** The address that a new node would get. */
  ip?: string;
  hasKubernetes: boolean;
  /** The hash of the CA that the host trusts. */
  identity?: string;
  owner?: OwnerFile;
  member?: MemberFile;
  begun: boolean;
  versions: Record<'kubeadm' | 'kubelet' | 'apiserver' | 'upgrading' | 'upgraded', string | undefined>;
  prepared?: string;
  configured?: string;
  restored?: string;
  routes?: string;
  staged: string[];
  certificatesEndAt?: number;
}

interface Occasion {
  /** The host's clock was read between these two times. */
  from: number;
  to: number;
  mac?: string;
}

export function parseReport(output: string, { from, to, mac }: Occasion): HostReport {
  const fields = new Map(
    output.split('\n').map((line) => {
      const [name = '', value = ''] = line.split(' ');
      return [name, Buffer.from(value, 'base64').toString().trim()];
    }),
  );
  const text = (name: string): string => fields.get(name) ?? '';
  const version = (name: string): string | undefined => versionIn(text(name));
  const time = Number(text('time')) * 1000;
  const addresses = [...text('addresses').matchAll(/^\d+: (\S+)\s+inet ([\d.]+)(?: peer [\d.]+)?(?:\/(\d+))?/gm)].map(
    ([, device = '', address = '', prefix = '32']): HostAddress => ({ device, address, prefix: Number(prefix) }),
  );
  const ends = [...fields].flatMap(([name, pem]) => (name.startsWith('certificate:') ? (endOf(pem) ?? []) : []));
  return {
    system: {
      os: text('os').split(/\s+/).filter(Boolean),
      architecture: text('architecture'),
      systemd: text('systemd') !== '',
      cpus: Number(text('cpus')),
      memoryMiB: Math.floor(Number(/\d+/.exec(text('memory'))?.[0] ?? 0) / 1024),
      clockSkewSeconds: Math.round((time - Math.min(Math.max(time, from), to)) / 1000),
      machineId: text('machineId'),
      cgroupVersion: text('cgroup2') ? 2 : 1,
      containerd: version('containerd'),
      listeningPorts: [...text('listeners').matchAll(/^ *\d+: \w+:(\w+) /gm)].map(([, hex = '']) => parseInt(hex, 16)),
      addresses,
    },
    ip: chooseAddress(addresses, text, mac),
    hasKubernetes: text('traces') !== '',
    identity: identityOf(text('ca')),
    owner: parseJson(ownerFile, text('owner')),
    member: parseJson(memberFile, text('member')),
    begun: text('begun') !== '',
    versions: {
      kubeadm: version('kubeadm'),
      kubelet: version('kubelet'),
      apiserver: version('apiserver'),
      upgrading: version('upgrading'),
      upgraded: version('upgraded'),
    },
    prepared: text('prepared') || undefined,
    configured: text('configured') || undefined,
    restored: text('restored') || undefined,
    routes: text('routes') || undefined,
    staged: [...text('staged').matchAll(/^([-\w]+)\.tar\.gz$/gm)].map(([, request = '']) => request),
    certificatesEndAt: ends.length ? Math.min(...ends) : undefined,
  };
}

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
