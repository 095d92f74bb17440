import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../../adapters/kubernetes/api-error.js';
import { pathOf, type KubeApi } from '../../adapters/kubernetes/api.js';
import { NODES, PODS, type Pod } from '../../domain/resource/builtin.js';
import { BUILDER_ANNOTATION } from '../../domain/vino/names.js';

/**
 * Stands in for the scheduler, the kubelets and ViNO's builder image. Like the real builder, a pod is never ready
 * before its Node has an annotation. The DaemonSet controller that makes the pods is the real one.
 */
export class StandInNodes {
  readonly unschedulable = new Set<string>();
  readonly neverReady = new Set<string>();
  private running = true;
  private readonly done: Promise<void>;

  constructor(
    private readonly api: KubeApi,
    private readonly namespace: string,
  ) {
    this.done = this.run();
  }

  async stop(): Promise<void> {
    this.running = false;
    await this.done;
  }

  async add(name: string, labels: Record<string, string>, address = '192.0.2.1'): Promise<void> {
    const status = { addresses: address ? [{ type: 'InternalIP', address }] : [] };
    await this.api.create(NODES, { metadata: { name, labels }, status });
    await this.api.patch(NODES, { name }, { spec: { taints: null } });
  }

  async podOn(host: string): Promise<Pod | undefined> {
    const [pod] = await this.api.list(PODS, { namespace: this.namespace, fieldSelector: `spec.nodeName=${host}` });
    return pod;
  }

  private async run(): Promise<void> {
    const unlessOvertaken = (error: unknown): void => {
      if (!hasCode(error, 404, 409)) throw error;
    };
    while (this.running) {
      const pods = await this.api.list(PODS, { namespace: this.namespace });
      await Promise.all(pods.map((pod) => this.advance(pod).catch(unlessOvertaken)));
      await sleep(250);
    }
  }

  private async advance(pod: Pod): Promise<void> {
    if (pod.metadata.deletionTimestamp) await this.api.delete(PODS, pod.metadata, { gracePeriodSeconds: 0 });
    else if (!pod.spec?.nodeName) await this.schedule(pod);
    else if (pod.status?.phase !== 'Running') await this.start(pod, pod.spec.nodeName);
  }

  private async schedule({ metadata, spec }: Pod): Promise<void> {
    const terms = spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
    const name = terms?.[0]?.matchFields?.[0]?.values?.[0];
    if (!name || this.unschedulable.has(name)) return;
    const body = {
      apiVersion: 'v1',
      kind: 'Binding',
      metadata: { name: metadata.name },
      target: { kind: 'Node', name },
    };
    await this.api.transport.text({ method: 'POST', path: pathOf(PODS, metadata, 'binding'), body });
  }

  private async start({ metadata, spec }: Pod, host: string): Promise<void> {
    if (this.neverReady.has(host)) return;
    const node = await this.api.get(NODES, { name: host });
    if (!node?.metadata.annotations?.[BUILDER_ANNOTATION]) return;
    const now = new Date().toISOString();
    const running = { ready: true, restartCount: 0, state: { running: { startedAt: now } } };
    const containerStatuses = spec?.containers.map(({ name, image }) => ({ name, image, imageID: image, ...running }));
    const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime: now }];
    await this.api.patch(PODS, metadata, { status: { phase: 'Running', conditions, containerStatuses } }, 'status');
  }
}
