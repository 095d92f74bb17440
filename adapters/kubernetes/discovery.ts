import type { ResourceType } from '../../domain/resource/object.js';
import { unlessMissing } from './api-error.js';
import { groupPath, type KubeApi } from './api.js';

interface ResourceList {
  resources: { name: string; kind: string; namespaced: boolean }[];
}

/** Finds where a manifest of any kind goes. A miss is not remembered, since its CRD may be about to arrive. */
export class Discovery {
  private readonly known = new Map<string, ResourceType>();

  constructor(private readonly api: KubeApi) {}

  async typeOf(apiVersion: string, kind: string): Promise<ResourceType | undefined> {
    const key = `${apiVersion} ${kind}`;
    if (!this.known.has(key) && /^([a-z0-9][-a-z0-9.]*\/)?[a-z0-9]+$/.test(apiVersion)) await this.load(apiVersion);
    return this.known.get(key);
  }

  private async load(apiVersion: string): Promise<void> {
    const list = await unlessMissing(
      this.api.transport.json<ResourceList>({ method: 'GET', path: groupPath(apiVersion) }),
    );
    for (const { name, kind, namespaced } of list?.resources ?? []) {
      if (!name.includes('/')) this.known.set(`${apiVersion} ${kind}`, { apiVersion, kind, plural: name, namespaced });
    }
  }
}
