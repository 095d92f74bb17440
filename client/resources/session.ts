import { KubeApi } from '../../adapters/kubernetes/api.js';
import { loadKubeconfig, namespaceOf } from '../../adapters/kubernetes/kubeconfig.js';
import type { ResourceWorkflows } from '../../adapters/temporal/resource-workflows.js';

export interface ConnectOptions {
  /** The default is `KUBECONFIG`, then `~/.kube/config`, then the pod's service account. */
  kubeconfig?: string;
  context?: string;
  /** The default is the context's namespace. */
  namespace?: string;
  /** The defaults come from Temporal's standard `TEMPORAL_*` variables and profiles. */
  temporal?: { address?: string; namespace?: string };
}

const TEMPORAL_CONNECT_MS = 5_000;

/** A client's connections. Most calls need only Kubernetes, so Temporal is loaded and dialled on first use. */
export class Session {
  readonly api: KubeApi;
  readonly namespace: string;
  private connecting: Promise<ResourceWorkflows> | undefined;

  constructor(readonly options: ConnectOptions = {}) {
    const config = loadKubeconfig(options);
    this.api = new KubeApi(config);
    this.namespace = options.namespace ?? namespaceOf(config);
  }

  workflows(): Promise<ResourceWorkflows> {
    this.connecting ??= this.connect().catch((error: unknown) => {
      this.connecting = undefined;
      throw error;
    });
    return this.connecting;
  }

  async close(): Promise<void> {
    this.api.close();
    const workflows = await this.connecting?.catch(() => undefined);
    await workflows?.client.connection.close();
  }

  private async connect(): Promise<ResourceWorkflows> {
    const { connectTemporal, temporalSettings } = await import('../../adapters/temporal/connection.js');
    const { readInstallation, ResourceWorkflows } = await import('../../adapters/temporal/resource-workflows.js');
    const installation = await readInstallation(this.api);
    return new ResourceWorkflows(
      await connectTemporal(temporalSettings(this.options.temporal), TEMPORAL_CONNECT_MS),
      installation,
    );
  }
}
