/** A region becomes part of the endpoint's host name, so nothing else may pass for one. */
export const REGION_ID = /^[a-z][a-z0-9]*(-[a-z0-9]+)+$/;

export interface InstanceRef {
  regionId: string;
  instanceId: string;
}

export function formatProviderId({ regionId, instanceId }: InstanceRef): string {
  return `alicloud://${regionId}.${instanceId}`;
}

/** Alibaba's own cloud controller writes a Node's provider ID without the scheme. */
export function parseProviderId(providerId: string | undefined): InstanceRef | undefined {
  const [, regionId, instanceId] = /^(?:alicloud:\/\/)?([^.]+)\.(i-[\w-]+)$/.exec(providerId ?? '') ?? [];
  return regionId && instanceId && REGION_ID.test(regionId) ? { regionId, instanceId } : undefined;
}
