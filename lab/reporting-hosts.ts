import type { KubeadmHost, KubeadmHosts } from '../adapters/kubeadm/kubeadm-host.js';
import { KubeApiError } from '../adapters/kubernetes/api-error.js';
import type { KubeApi } from '../adapters/kubernetes/api.js';
import type { PackageChanges } from '../adapters/os/operating-system.js';
import { ask } from './simulated/ask.js';

/** Every other call counts as a write, so that a new one cannot be overlooked. */
const READS = new Set([
  ...['read', 'list', 'download', 'sourceOf', 'versionsAt', 'isRunning', 'preview', 'findRelease', 'tryOut'],
  ...['report', 'identify', 'health', 'kubeProxyHealth', 'containerdVersion', 'containerdConfig', 'criError'],
  ...['dialFromPod', 'tryLogin', 'validate', 'listImages', 'render', 'renderKubeProxy', 'issueLogin', 'members'],
  ...[
    'findRegistry',
    'tryProxy',
    'installed',
    'renderDns',
    'tryVersion',
    'reachesApi',
    'etcdPeers',
    'observe',
    'fingerprint',
  ],
]);
const LOST = 'the answer was lost.';

type Method = (...args: unknown[]) => Promise<unknown>;
/** Gives whether the answer to this write is lost. */
type Report = (write: string) => Promise<boolean>;

/** Reports each write to a host or its cluster once it has taken effect. The listener may hold it, and lose its answer. */
export function reportingWrites(hosts: KubeadmHosts, url: string): KubeadmHosts {
  return {
    ...hosts,
    withHost(target, work) {
      const report: Report = async (write) => (await ask(`${url}/write/${target.address}`, write)).length > 0;
      return hosts.withHost(target, (host) => work(reportingHost(host, report)));
    },
  };
}

function reportingHost(host: KubeadmHost, report: Report): KubeadmHost {
  const reporting = <T extends object>(name: string, part: T): T =>
    new Proxy(part, {
      get:
        (_part, method: string) =>
        async (...args: unknown[]) => {
          const result = await (part as Record<string, Method>)[method]?.(...args);
          const isWrite = !READS.has(method) && result !== false && (result as PackageChanges)?.changes?.length !== 0;
          if (isWrite && (await report(`${name}.${method} ${subjectOf(args[0])}`.trim())))
            throw host.problem('retry', 'HostUnreachable', LOST);
          return result;
        },
    });
  const { files, packages, services, updates } = host.os;
  return {
    ...host,
    os: {
      ...host.os,
      files: reporting('files', files),
      packages: reporting('packages', packages),
      services: reporting('services', services),
      updates: reporting('updates', updates),
    },
    node: reporting('node', host.node),
    kubeadm: reporting('kubeadm', host.kubeadm),
    etcd: reporting('etcd', host.etcd),
    changes: reporting('changes', host.changes),
    move: reporting('move', host.move),
    api: (...args) => reportingApi(host.api(...args), report),
  };
}

/** The path, service or component that a call is about. IDs and whole files are left out. */
function subjectOf(first: unknown): string {
  const subject = Array.isArray(first)
    ? (first[0] as unknown)
    : ((first as { component?: string })?.component ?? first);
  return typeof subject === 'string' && /^(\/\S+|[a-zA-Z-]+)$/.test(subject) ? subject : '';
}

const reportingApis = new WeakSet<KubeApi>();

function reportingApi(api: KubeApi, report: Report): KubeApi {
  if (reportingApis.has(api)) return api;
  reportingApis.add(api);
  const { transport } = api;
  const text = transport.text.bind(transport);
  transport.text = async (request) => {
    const answer = await text(request);
    if (request.method !== 'GET' && (await report(`${request.method} ${request.path}`)))
      throw new KubeApiError(0, LOST);
    return answer;
  };
  return api;
}
