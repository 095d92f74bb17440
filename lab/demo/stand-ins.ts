// What Metal3 and a kubelet would write. Neither runs in the demo's management cluster.
import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { BARE_METAL_HOSTS } from '../../domain/hosts/bare-metal-host.js';
import { JOBS, PODS } from '../../domain/resource/builtin.js';
import { waitUntil } from '../hosts/wait.js';
import { CLUSTER, type Server } from './manifests.js';

const namespace = 'default';

/** Records each server as Metal3 does once it has inspected it and installed an OS. */
export async function registerWithMetal3(api: KubeApi, servers: Server[]): Promise<void> {
  for (const [index, { mac, address }] of servers.entries()) {
    const metadata = { namespace, name: `server-${index + 1}` };
    const status = { provisioning: { state: 'provisioned' }, hardware: { nics: [{ name: 'eth0', mac, ip: address }] } };
    await api.create(BARE_METAL_HOSTS, { metadata, spec: { bootMACAddress: mac }, status });
  }
}

/** Marks the KUD Job's pod as succeeded, so that Kubernetes' own controller completes the Job. */
export async function endKudPod(api: KubeApi): Promise<void> {
  await waitUntil("the KUD Job's pod", async () => {
    const [pod] = await api.list(PODS, { namespace, labelSelector: `job-name=kud-${CLUSTER}` });
    if (pod) await api.patch(PODS, pod.metadata, { status: { phase: 'Succeeded' } }, 'status');
    return pod !== undefined;
  });
}

/** For macOS, where there is no controller to make a pod. */
export async function endKudJob(api: KubeApi): Promise<void> {
  const job = { namespace, name: `kud-${CLUSTER}` };
  await waitUntil('the KUD Job', async () => (await api.get(JOBS, job)) !== undefined);
  const now = new Date().toISOString();
  const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
  await api.patch(JOBS, job, { status: { startTime: now, completionTime: now, succeeded: 1, conditions } }, 'status');
}
