import type { Readable } from 'node:stream';
import { hasCode } from '../../adapters/kubernetes/api-error.js';
import { pathOf } from '../../adapters/kubernetes/api.js';
import { listJobPods } from '../../activities/kud/read-objects.js';
import { isClaimed } from '../../domain/provisioning/cluster.js';
import { hostsIni } from '../../domain/kud/hosts-ini.js';
import { isVirtletCluster } from '../../domain/provisioning/parse.js';
import { PROVISIONINGS, type Provisioning } from '../../domain/provisioning/schema.js';
import { sshSettingsOf } from '../../domain/provisioning/ssh-settings.js';
import { EVENTS, PODS } from '../../domain/resource/builtin.js';
import type { KubeObject } from '../../domain/resource/object.js';
import type { Session } from '../resources/session.js';
import { reportOf, findProvisioning } from '../resources/status.js';

const LONGEST_FOLLOW_MS = 24 * 3_600_000;

/** The Ansible inventory of the hosts that the cluster holds. */
export async function inventoryOf(session: Session, name: string): Promise<string> {
  const provisioning = await findProvisioning(session, name);
  const nodes = (provisioning.status?.nodes ?? []).filter(isClaimed).filter(({ state }) => state !== 'Leaving');
  if (nodes.length === 0)
    throw new Error(`${name} holds no hosts yet. ${reportOf({ type: PROVISIONINGS, resource: provisioning }).message}`);
  const ssh = sshSettingsOf(provisioning);
  if (!ssh) throw new Error(`spec.ssh of ${name} is not valid. \`metalflow status ${name}\` says why.`);
  return hostsIni({ nodes, ssh }, isVirtletCluster(provisioning), provisioning.status?.kud?.etcd);
}

/** The log of the KUD Job's pod. Nothing where there is no such pod, or its kubelet does not answer. */
export async function openJobLog(
  { api }: Session,
  { status }: Provisioning,
  follow: boolean,
): Promise<Readable | undefined> {
  const pod = status?.kud?.job && (await listJobPods(api, status.kud.job)).at(-1);
  if (!pod?.spec?.nodeName) return undefined;
  const request = {
    path: pathOf(PODS, pod.metadata, 'log'),
    query: { follow },
    timeoutMs: follow ? LONGEST_FOLLOW_MS : undefined,
  };
  return api.transport.open({ method: 'GET', ...request }).catch((error: unknown) => {
    if (hasCode(error, 400, 404, 500)) return undefined;
    throw error;
  });
}

/** What has happened to a resource lately, oldest first. */
export async function eventLines({ api }: Session, { metadata }: KubeObject): Promise<string[]> {
  const events = await api.list(EVENTS, {
    namespace: metadata.namespace,
    fieldSelector: `involvedObject.uid=${metadata.uid}`,
  });
  return events
    .sort((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion))
    .map(({ lastTimestamp, reason, message }) => `${lastTimestamp}  ${reason}: ${message}`);
}
