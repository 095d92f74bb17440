import { setTimeout as sleep } from 'node:timers/promises';
import { readNodeLogs } from '../../adapters/kubeadm/node-logs.js';
import { SshHosts } from '../../adapters/ssh/hosts.js';
import type { Provisioning } from '../../domain/provisioning/schema.js';
import { chooseNodes, onNodes } from './on-nodes.js';
import type { Session } from '../resources/session.js';

const LINES_SHOWN: Partial<Record<string, number>> = { apt: 60, kubeadm: 60 };
const LINES_OF_A_SERVICE = 10;
const LINES_READ = 300;
const LOOK_AGAIN_MS = 2_000;

export interface LogOptions {
  nodes?: string[];
  follow?: boolean;
  write: (line: string) => void;
}

/** What `now` has beyond `before`. Both are the end of one log. */
export function newLines(before: string[], now: string[]): string[] {
  const start = before.findIndex((_line, from) => before.slice(from).every((line, at) => now[at] === line));
  return start < 0 ? now : now.slice(before.length - start);
}

/** Reads the logs again and again to follow them, which leaves no process on a host and outlasts its reboot. */
export async function writeKubeadmLogs(
  { api }: Pick<Session, 'api'>,
  provisioning: Provisioning,
  { nodes: names, follow, write }: LogOptions,
): Promise<void> {
  const nodes = chooseNodes(provisioning, names);
  const ssh = new SshHosts(api);
  const seen = new Map<string, string[]>();
  let heading = '';
  function show(node: string, program: string, lines: string[]): void {
    const key = `${node} | ==> ${program} <==`;
    const before = seen.get(key);
    const news = before ? newLines(before, lines) : lines.slice(-(LINES_SHOWN[program] ?? LINES_OF_A_SERVICE));
    seen.set(key, lines);
    if (news.length && heading !== key) write((heading = key));
    for (const line of news) write(`${node} | ${line}`);
  }

  try {
    for (let isFirst = true; ; isFirst = false) {
      const results = await onNodes(ssh, provisioning, nodes, (host) => readNodeLogs(host, LINES_READ));
      for (const result of results) {
        if (result.failure !== undefined) show(result.node, 'ssh', [result.failure]);
        else if (result.value.size === 0) show(result.node, 'apt', ['Nothing has run here yet.']);
        else for (const [program, lines] of result.value) show(result.node, program, lines);
      }
      if (isFirst && results.every(({ failure }) => failure)) throw new Error('No node could be read.');
      if (!follow) return;
      await sleep(LOOK_AGAIN_MS);
    }
  } finally {
    ssh.close();
  }
}
