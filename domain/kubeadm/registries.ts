import { stringify } from 'smol-toml';
import { parseJson } from '../resource/json.js';
import type { ServerLogin } from '../resource/login-secret.js';
import { z } from '../resource/zod.js';

export const REGISTRY_FOLDER = '/etc/containerd/certs.d';

/** A registry with what its Secret holds. */
export interface Registry extends ServerLogin {
  mirrors?: string[];
}

/** By the host that images name. */
export type NodeRegistries = Record<string, Registry>;

const text = z.string().optional();
const nodeRegistries = z.record(
  z.string().regex(/^[-a-z0-9.:]+$/),
  z.object({
    mirrors: z.array(z.string()).optional(),
    username: text,
    password: text,
    ca: text,
    cert: text,
    key: text,
  }),
);

/** `registries.json`, on every node that has any. */
export function parseNodeRegistries(json = ''): NodeRegistries {
  return parseJson(nodeRegistries, json) ?? {};
}

export const serverOf = (host: string): string => (host === 'docker.io' ? 'registry-1.docker.io' : host);

export const hostsFileOf = (host: string): string => `${REGISTRY_FOLDER}/${host}/hosts.toml`;

const pemFileOf = (host: string, part: 'ca' | 'cert' | 'key'): string =>
  `${REGISTRY_FOLDER}/${host}/metalflow-${part}.pem`;

/** Where a registry answers. It speaks plain HTTP only if it is named so as a mirror. */
export function originOf(host: string, registries: NodeRegistries): string {
  const mirrors = Object.values(registries).flatMap(({ mirrors = [] }) => mirrors.map((url) => new URL(url)));
  return mirrors.find((url) => url.host === host)?.origin ?? `https://${serverOf(host)}`;
}

function tlsSettingsOf(host: string, registries: NodeRegistries): object {
  const { ca, cert } = registries[host] ?? {};
  return {
    ...(ca && { ca: pemFileOf(host, 'ca') }),
    ...(cert && { client: [[pemFileOf(host, 'cert'), pemFileOf(host, 'key')]] }),
  };
}

function hostsFileText(host: string, registries: NodeRegistries): string {
  const server = originOf(host, registries);
  // containerd 1.6 refuses a file with no host in it.
  const { mirrors: listed } = registries[host] ?? {};
  const mirrors = (listed?.length ? listed : [server]).map((mirror): [string, object] => {
    const url = new URL(mirror);
    const path = url.pathname.replace(/\/$/, '');
    // A proxy cache of Harbor's is a project, which comes after the /v2 of the API.
    const api = /\/v2(\/|$)/.test(path) ? path : `/v2${path}`;
    const tls = tlsSettingsOf(mirror === server ? host : url.host, registries);
    return [url.origin + api, { capabilities: ['pull', 'resolve'], override_path: true, ...tls }];
  });
  const hosts = { server, ...tlsSettingsOf(host, registries), host: Object.fromEntries(mirrors) };
  return `${OUR_HEADING}\n${stringify(hosts)}\n`;
}

export const OUR_HEADING = '# Written by Metalflow from spec.kubeadm.registries.';

/** By path. containerd reads these anew for each pull. A file with no text must not be there. */
export function registryFiles(registries: NodeRegistries, earlier: NodeRegistries): Map<string, string | undefined> {
  return new Map(
    Object.keys({ ...earlier, ...registries }).flatMap((host): [string, string | undefined][] => [
      ...(['ca', 'cert', 'key'] as const).map((part): [string, string | undefined] => [
        pemFileOf(host, part),
        registries[host]?.[part],
      ]),
      [hostsFileOf(host), registries[host] && hostsFileText(host, registries)],
    ]),
  );
}

const REFUSES_LOGIN = 'refuses the login';

export function loginRefusal(host: string, secretName = ''): string {
  return `The registry ${host} ${REFUSES_LOGIN} in the Secret ${secretName}.`;
}

export function isLoginRefusal(words: string): boolean {
  return new RegExp(`^The registry \\S+ ${REFUSES_LOGIN} `).test(words);
}
