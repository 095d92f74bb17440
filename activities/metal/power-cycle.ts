import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { changePower } from '../../adapters/redfish/power.js';
import { HOST_RECORDS } from '../../domain/hosts/host-record.js';
import { POWER_CYCLED_ANNOTATION, POWER_ON_DUE_ANNOTATION } from '../../domain/metal/annotations.js';
import { SERVERS } from '../../domain/metal/server.js';
import type { ClusterNode } from '../../domain/provisioning/cluster.js';
import { Problem } from '../../domain/resource/problem.js';

/**
 * For a node that was asked to reboot at `askedAt` and is overdue. Gives when it was power-cycled for that, which
 * happens now unless it has happened or `isSilent` says that its OS answers. Nothing if it cannot be.
 */
export async function powerCycleOnce(
  api: KubeApi,
  { host, record, mac }: ClusterNode,
  askedAt: number,
  isSilent: () => Promise<boolean>,
): Promise<number | undefined> {
  const server = host?.kind === 'BareMetalHost' ? await api.get(SERVERS, host) : undefined;
  if (!server?.spec?.bmc?.address) return undefined;
  const { annotations: noted = {} } = server.metadata;
  const earlier = Date.parse(noted[POWER_CYCLED_ANNOTATION] ?? '');
  const hasBegun = earlier > askedAt;
  if (hasBegun && !noted[POWER_ON_DUE_ANNOTATION]) return earlier;
  if (!hasBegun && !(await isSilent())) return undefined;

  const now = new Date();
  const annotate = async (annotations: Record<string, string | null>): Promise<void> =>
    void (await api.patch(SERVERS, server.metadata, { metadata: { annotations } }));
  // Noted first, so that after a crash the power is never cut again, and only turned on.
  const beforeChange = (): Promise<void> =>
    annotate({ [POWER_CYCLED_ANNOTATION]: now.toISOString(), [POWER_ON_DUE_ANNOTATION]: 'true' });
  const os = (await api.get(HOST_RECORDS, { name: record }))?.spec.os;
  try {
    await changePower(api, server, hasBegun ? 'on' : 'cycle', { os, mac, needsProof: true, beforeChange });
  } catch (error) {
    if (error instanceof Problem) return undefined;
    throw error;
  }
  await annotate({ [POWER_ON_DUE_ANNOTATION]: null });
  return now.getTime();
}
