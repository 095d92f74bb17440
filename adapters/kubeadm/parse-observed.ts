import { fileOfHugepages, fileOfSysctl } from '../../domain/node/items.js';
import type { NodeQuery, ObservedNode } from '../../domain/node/observed.js';
import { parseFields } from './commands.js';

/** The arguments of `observe.sh`. */
export function argumentsFor({ texts, hashes, kernel, packages, services }: NodeQuery): string[] {
  const ofKernel = (key: string): string[] => {
    const [kind = '', name = ''] = key.split(/:(.*)/);
    if (kind === 'sysctl') return ['value', key, fileOfSysctl(name)];
    return kind === 'hugepages' ? ['value', key, fileOfHugepages(name)] : [kind, key, name];
  };
  const named = Object.entries({ text: texts, hash: hashes, package: packages, service: services });
  return [
    ...named.flatMap(([kind, names]) => names.flatMap((name) => [kind, name, name])),
    ...kernel.flatMap(ofKernel),
  ];
}

/** Its output. */
export function parseObserved(output: string): ObservedNode {
  const fields = parseFields(output);
  const all = (prefix: string): [string, string][] =>
    [...fields].flatMap(([name, value]) =>
      name.startsWith(`${prefix}:`) ? [[name.slice(prefix.length + 1), value]] : [],
    );
  const rowsOf = (text = ''): string[][] =>
    text
      .split('\n')
      .filter(Boolean)
      .map((line) => line.split(/ +/));
  return {
    texts: Object.fromEntries(all('text')),
    hashes: Object.fromEntries(
      all('hash').flatMap(([, sums]) => rowsOf(sums).map(([hash = '', path = '']) => [path, hash])),
    ),
    // The kernel puts tabs between a sysctl's numbers.
    kernel: Object.fromEntries(all('kernel').map(([key, value]) => [key, value.trim().replace(/\s+/g, ' ')])),
    mayComeWithModule: all('later').map(([key]) => key.replace('sysctl:', '')),
    packages: Object.fromEntries(
      rowsOf(fields.get('packages')).map(([name = '', version = '', want]) => [
        name,
        { version, held: want === 'hold' },
      ]),
    ),
    enabled: all('enabled').map(([name]) => name),
    swapOn: Boolean(fields.get('swap')),
  };
}
