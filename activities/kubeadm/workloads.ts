import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { missingFault } from '../../domain/kubeadm/gate/gate.js';
import { namespaced } from '../../domain/resource/builtin.js';
import type { KubeObject } from '../../domain/resource/object.js';

interface Workload extends KubeObject {
  spec?: { replicas?: number };
  status?: { availableReplicas?: number; desiredNumberScheduled?: number; numberAvailable?: number };
}

/** A fault for each of `spec.health.workloads` that is missing, or lacks some of its pods. */
export async function readWorkloadFaults(cluster: KubeApi, workloads: string[] = []): Promise<string[]> {
  const faults = await Promise.all(
    workloads.map(async (workload) => {
      const [namespace, kind = '', name = ''] = workload.split('/');
      const found = await cluster.get(namespaced<Workload>('apps/v1', kind, `${kind}s`), { namespace, name });
      if (!found) return missingFault(workload);
      const { spec, status } = found;
      const wanted = kind === 'daemonset' ? status?.desiredNumberScheduled : (spec?.replicas ?? 1);
      const available = status?.availableReplicas ?? status?.numberAvailable ?? 0;
      return wanted === undefined || available < wanted ? `${workload} lacks available pods` : [];
    }),
  );
  return faults.flat();
}
