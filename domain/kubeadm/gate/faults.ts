import { z } from '../../resource/zod.js';

const SENTENCES = {
  node: (name: string) => `${name} is down or not Ready`,
  etcd: (name: string) => `etcd on ${name} is down`,
  dns: () => 'no CoreDNS pod is available',
  workloadMissing: (workload: string) => `${workload} does not exist`,
  workloadUnavailable: (workload: string) => `${workload} lacks available pods`,
};

type FaultKind = keyof typeof SENTENCES;

/** Something that is down, as `KIND:SUBJECT`. The gate stores and compares these, so their wording is free to change. */
export type Fault = `${FaultKind}:${string}`;

export const nodeFault = (name: string): Fault => `node:${name}`;
export const etcdFault = ({ name, ip }: { name: string; ip: string }): Fault => `etcd:${name || ip}`;
export const DNS_FAULT: Fault = 'dns:';

export function partsOf(fault: Fault): { kind: FaultKind; subject: string } {
  const [kind, subject = ''] = fault.split(/:(.*)/);
  return { kind: kind as FaultKind, subject };
}

export function describeFault(fault: Fault): string {
  const { kind, subject } = partsOf(fault);
  return SENTENCES[kind](subject);
}

/** Format 2 stored these sentences. */
const STORED_SENTENCES: [RegExp, FaultKind][] = [
  [/^(\S+) is down or not Ready$/, 'node'],
  [/^etcd on (\S+) is down$/, 'etcd'],
  [/^no CoreDNS pod is available()$/, 'dns'],
  [/^(\S+) does not exist$/, 'workloadMissing'],
  [/^(\S+) lacks available pods$/, 'workloadUnavailable'],
];

/** What was down before a piece of work began, as a host stores it. */
export const storedFaults = z.array(
  z.string().transform((text): Fault => {
    const [pattern, kind] = STORED_SENTENCES.find(([sentence]) => sentence.test(text)) ?? [];
    return (pattern ? text.replace(pattern, `${kind}:$1`) : text) as Fault;
  }),
);
