export interface Port {
  number: number;
  protocol: 'tcp' | 'udp';
}

/**
 * The ports that no rule in the output of `ufw status verbose` lets in. A rule for only some sources counts, since the
 * check of pod traffic shows whether it is enough.
 */
export function closedByUfw(status: string, ports: Port[]): Port[] {
  if (!/^Default: (deny|reject) \(incoming\)/m.test(status)) return [];
  const targets = [...status.matchAll(/^(.*?) +(?:ALLOW|LIMIT) IN /gm)].map(([, target = '']) => target);
  return ports.filter((port) => !targets.some((target) => !target.includes('v6)') && covers(target, port)));
}

/** `target` is like "Anywhere on eth1", "2379:2380/tcp" or "192.0.2.1 80,443/tcp (Nginx Full)". */
function covers(target: string, { number, protocol }: Port): boolean {
  const words = target.replace(/ \(.*\)| on \S+/g, '');
  const only = /\/([a-z]\w+)$/.exec(words)?.[1];
  const list = /(?:^| )(\d[\d,:]*)(?:\/[a-z]+)?$/.exec(words)?.[1];
  const isInRange = (range: string): boolean => {
    const [from = 0, to = from] = range.split(':').map(Number);
    return from <= number && number <= to;
  };
  return (only ?? protocol) === protocol && (list?.split(',').some(isInRange) ?? true);
}
