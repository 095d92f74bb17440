import { parseIp } from '../network/address.js';
import { parseHostMac, type Mac } from '../network/mac.js';
import type { Pod } from '../resource/builtin.js';
import { parseJson } from '../resource/json.js';
import { z } from '../resource/zod.js';

// Multus wrote the second, misspelt key until version 4.
const STATUS_KEYS = ['k8s.v1.cni.cncf.io/network-status', 'k8s.v1.cni.cncf.io/networks-status'];

const anyList = z.array(z.unknown());
const attachment = z.object({ mac: z.string(), ips: z.array(z.string()).nullish() });

export function isVirtletPod(pod: Pod): boolean {
  return pod.metadata.annotations?.['kubernetes.io/target-runtime'] === 'virtlet.cloud';
}

/** The NICs of a running VM, each with its own addresses or else the pod's. A broken annotation gives none. */
export function virtletNics(pod: Pod): { mac: Mac; addresses: string[] }[] {
  if (!isVirtletPod(pod) || pod.status?.phase !== 'Running') return [];
  const entries =
    STATUS_KEYS.map((key) => parseJson(anyList, pod.metadata.annotations?.[key] ?? '')).find(Boolean) ?? [];
  const nics = new Map<Mac, string[]>();
  for (const entry of entries) {
    const { data } = attachment.safeParse(entry);
    const mac = parseHostMac(data?.mac);
    if (mac) nics.set(mac, [...(nics.get(mac) ?? []), ...(data?.ips ?? [])]);
  }
  const ofPod = addressesIn([pod.status.podIP ?? '', ...(pod.status.podIPs ?? []).map(({ ip }) => ip)]);
  return [...nics].map(([mac, ips]) => {
    const own = addressesIn(ips);
    return { mac, addresses: own.length ? own : ofPod };
  });
}

function addressesIn(texts: string[]): string[] {
  return [...new Set(texts.flatMap((text) => parseIp(text.replace(/\/\d+$/, ''))?.toString() ?? []))];
}
