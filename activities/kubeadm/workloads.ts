import type { KubeApi } from '../../adapters/kubernetes/api.js';
import type { Fault } from '../../domain/kubeadm/gate/faults.js';
import { namespaced } from '../../domain/resource/builtin.js';
import type { KubeObject } from '../../domain/resource/object.js';

interface Workload extends KubeObject {
  spec?: { replicas?: number };
  status?: { availableReplicas?: number; desiredNumberScheduled?: number; numberAvailable?: number };
}

/** A fault for each of `spec.health.workloads` that is missing, or lacks some of its pods. */
export async function readWorkloadFaults(cluster: KubeApi, workloads: string[] = []): Promise<Fault[]> {
  const faults = await Promise.all(
    workloads.map(async (workload): Promise<Fault | []> => {
      const [namespace, kind = '', name = ''] = workload.split('/');
      const found = await cluster.get(namespaced<Workload>('apps/v1', kind, `${kind}s`), { namespace, name });
      if (!found) return `workloadMissing:${workload}`;
      const { spec, status } = found;
      const wanted = kind === 'daemonset' ? status?.desiredNumberScheduled : (spec?.replicas ?? 1);
      const available = status?.availableReplicas ?? status?.numberAvailable ?? 0;
      return wanted === undefined || available < wanted ? `workloadUnavailable:${workload}` : [];
    }),
  );
  return faults.flat();
}
