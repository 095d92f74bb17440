import { parseHostAddress } from '../../network/address.js';

export const API_PORT = 6443;

/** What kubeadm knows the API by, unless the user has an endpoint. Each node's /etc/hosts says where that is. */
export const STABLE_NAME = 'kubernetes-api.metalflow.internal';

export interface EndpointSettings {
  controlPlaneEndpoint?: string;
  virtualIP?: { address: string };
}

export function parseEndpoint(text: string): { host: string; port: number } | undefined {
  const [, name = '', digits] = /^([^:]+)(?::([1-9]\d{0,4}))?$/.exec(text) ?? [];
  const host = parseHostAddress(name);
  const port = Number(digits ?? API_PORT);
  return host && port <= 65535 ? { host, port } : undefined;
}

export function ownEndpoint({ controlPlaneEndpoint }: EndpointSettings): string | undefined {
  const endpoint = parseEndpoint(controlPlaneEndpoint ?? '');
  return endpoint && `${endpoint.host}:${endpoint.port}`;
}

/** Where the nodes find the API. */
export function innerEndpoint(settings: EndpointSettings): string {
  return ownEndpoint(settings) ?? `${STABLE_NAME}:${API_PORT}`;
}

/** Where users find the API. */
export function outerEndpoint(settings: EndpointSettings, masterAddress: string): string {
  return ownEndpoint(settings) ?? `${settings.virtualIP?.address ?? masterAddress}:${API_PORT}`;
}
