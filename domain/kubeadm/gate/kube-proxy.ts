import { parseAllDocuments } from 'yaml';
import type { Settings } from '../../features/pools.js';
import { BPA_GROUP } from '../../resource/api-group.js';
import type { ConfigMap, DaemonSet, Pod } from '../../resource/builtin.js';
import { retryable } from '../../resource/problem.js';
import type { Verdict } from './gate.js';
import { quote } from './node-health.js';

const namespace = 'kube-system';
export const KUBE_PROXY = { namespace, name: 'kube-proxy' };
/** The ConfigMap and the pod in which one node tries new settings. */
export const KUBE_PROXY_TRIAL = { namespace, name: 'metalflow-kube-proxy-trial' };
/** The ConfigMap that holds the earlier settings while a change is on its way. */
export const KEPT_KUBE_PROXY = { namespace, name: 'metalflow-kube-proxy-kept' };

export const SETTINGS_ANNOTATION = `${BPA_GROUP}/configuration`;

// kube-proxy has no probes, so it reads Ready from its first moment.
const SETTLING_SECONDS = 5;

type DaemonSetSpec = NonNullable<DaemonSet['spec']>;
type Template = DaemonSetSpec['template'];

export interface KubeProxy {
  digest: string;
  data: ConfigMap['data'];
  template: Template;
}

export type KeptKubeProxy = KubeProxy & Pick<DaemonSetSpec, 'updateStrategy'>;

/** What the node itself sees of its kube-proxy. */
export interface KubeProxyHealth {
  now: number;
  /** Its health port's answer, if that is not "healthy". */
  complaint?: string;
}

/** From the manifests that kubeadm prints. */
export function parseKubeProxy(manifests: string, digest: string): KubeProxy {
  const objects = parseAllDocuments(manifests).map((item) => item.toJS() as (ConfigMap & DaemonSet) | null);
  const [settings, daemonSet] = ['ConfigMap', 'DaemonSet'].map((kind) =>
    objects.find((object) => object?.kind === kind),
  );
  const { metadata, spec } = daemonSet?.spec?.template ?? {};
  if (!settings?.data || !spec) throw retryable('ReconfigureFailed', "kubeadm did not print kube-proxy's manifests.");
  // So the pod's status quotes its last words, which we could otherwise get only from its kubelet.
  const containers = spec.containers.map((container) => ({
    ...container,
    terminationMessagePolicy: 'FallbackToLogsOnError',
  }));
  const annotations = { ...metadata?.annotations, [SETTINGS_ANNOTATION]: digest };
  return {
    digest,
    data: settings.data,
    template: { metadata: { ...metadata, annotations }, spec: { ...spec, containers } },
  };
}

export function hasSettings({ metadata }: Pod | Template, digest: string): boolean {
  return metadata?.annotations?.[SETTINGS_ANNOTATION] === digest;
}

export function keptCopyOf(
  digest: string,
  { data }: ConfigMap,
  { template, updateStrategy }: DaemonSetSpec,
): ConfigMap {
  const kept: KeptKubeProxy = { digest, data, template, updateStrategy };
  return { metadata: KEPT_KUBE_PROXY, data: { kept: JSON.stringify(kept) } };
}

export function parseKeptCopy(configMap: ConfigMap | undefined): KeptKubeProxy | undefined {
  const text = configMap?.data?.kept;
  return text ? (JSON.parse(text) as KeptKubeProxy) : undefined;
}

export function withoutNode(template: Template, node: string): Template {
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'NotIn', values: [node] }] }];
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
  return { ...template, spec: { containers: [], ...template.spec, affinity } };
}

/** It has none of the DaemonSet's labels, so that the DaemonSet does not take it for its own. */
export function trialPodOf({ spec }: Template, nodeName: string): Pod {
  const volumes = spec?.volumes?.map((volume) =>
    volume.configMap?.name === KUBE_PROXY.name ? { ...volume, configMap: { name: KUBE_PROXY_TRIAL.name } } : volume,
  );
  return { metadata: KUBE_PROXY_TRIAL, spec: { containers: [], ...spec, volumes, nodeName } };
}

export function healthAddressOf({ config }: Settings): string {
  const address = config.KubeProxyConfiguration?.healthzBindAddress;
  const [, host, port = '10256'] = /^([\d.]*)(?::(\d+))?$/.exec(typeof address === 'string' ? address : '') ?? [];
  return `${!host || host === '0.0.0.0' ? '127.0.0.1' : host}:${port}`;
}

export function judgeKubeProxy(pod: Pod | undefined, health: KubeProxyHealth): Verdict {
  const { state = {}, lastState, restartCount = 0 } = pod?.status?.containerStatuses?.[0] ?? {};
  const exit = state.terminated ?? lastState?.terminated;
  const lastExit = exit && quote('kube-proxy', { lastLog: exit.message ?? `It exited with ${exit.exitCode}.` });
  if (lastExit && restartCount >= 2 && !state.running) return { isBack: false, isFinal: true, cause: lastExit };

  const cause = state.running
    ? whyNotHealthy(state.running.startedAt, health)
    : `kube-proxy has not started. ${state.waiting?.message ?? ''}`.trim();
  return cause === undefined ? { isBack: true } : { isBack: false, isFinal: false, cause: lastExit ?? cause };
}

function whyNotHealthy(startedAt: string | undefined, { now, complaint }: KubeProxyHealth): string | undefined {
  if (now - Date.parse(startedAt ?? '') / 1000 < SETTLING_SECONDS) return 'kube-proxy has only just started.';
  return complaint === undefined ? undefined : `kube-proxy runs, but is not healthy: ${complaint}`;
}
