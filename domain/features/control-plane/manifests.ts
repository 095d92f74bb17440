import { parse } from 'yaml';
import { configured, leavesOf, listAt, type Document } from '../../resource/documents.js';
import { isPlainMap } from '../../resource/json.js';

export type PodList = 'extraArgs' | 'extraVolumes' | 'extraEnvs';

// etcd reads these only while it has no data, and a master that joined was given other ones than the first.
const OF_THE_JOIN = ['initial-cluster', 'initial-cluster-state'];
// kubeadm mounts whichever of these folders a host has at the time.
const CA_VOLUMES = /^(etc|usr-share|usr-local-share)-(ca-certificates|pki)/;

const containerOf = (pod?: Document): Document => listAt(pod?.spec, 'containers')[0] ?? {};

export function flagsOf(pod?: Document): { name: string; value: string }[] {
  const { command = [], args = [] } = containerOf(pod) as Partial<Record<string, unknown[]>>;
  const words = [...command, ...args].map(String);
  return words.flatMap((word, index) => {
    const [, name, value] = /^--?([^=]+)(?:=([^]*))?$/.exec(word) ?? [];
    const next = words[index + 1];
    return name && !OF_THE_JOIN.includes(name)
      ? [{ name, value: value ?? (next && !next.startsWith('-') ? next : 'true') }]
      : [];
  });
}

/** In the form of kubeadm's configuration, which knows only volumes from the host. */
export function listsOf(pod?: Document): Record<PodList, Document[]> {
  const container = containerOf(pod);
  const extraVolumes = listAt(container, 'volumeMounts').map(({ name, mountPath, readOnly }) => {
    const { path, type } = (listAt(pod?.spec, 'volumes').find((volume) => volume.name === name)?.hostPath ??
      {}) as Document;
    return { name, hostPath: path, mountPath, readOnly: readOnly || undefined, pathType: type || undefined };
  });
  return { extraArgs: flagsOf(pod), extraVolumes, extraEnvs: listAt(container, 'env') };
}

export function restOf(pod?: Document): Document {
  const { containers, volumes, ...spec } = (pod?.spec ?? {}) as Document;
  const { command, args, volumeMounts, env, ...container } = containerOf(pod);
  return {
    ...spec,
    ...container,
    sidecars: listAt(pod?.spec, 'containers')
      .slice(1)
      .map(({ name }) => name),
  };
}

/** As Go's parser reads it. */
export function parseGoYaml(text: string): Document {
  const value: unknown = parse(text, { version: '1.1', uniqueKeys: false, logLevel: 'error' });
  return isPlainMap(value) ? value : {};
}

/** A static pod's flags, variables, volumes and other fields, each under one name. */
export function settingsInManifest(text: string): Document {
  const pod = parseGoYaml(text);
  const { extraArgs, extraVolumes, extraEnvs } = listsOf(pod);
  const flags: Record<string, string[]> = {};
  for (const { name, value } of extraArgs) (flags[`--${String(name)}`] ??= []).push(String(value));
  const named = (list: Document[], prefix: string): [string, unknown][] =>
    list.map(({ name, ...rest }) => [`${prefix}.${String(name)}`, rest]);
  const { labels, annotations } = (pod.metadata ?? {}) as Document;
  return Object.fromEntries([
    ...Object.entries(flags).map(([name, values]): [string, unknown] => [name, values.join(' ')]),
    ...named(extraEnvs, 'env'),
    ...named(
      extraVolumes.filter(({ name }) => !CA_VOLUMES.test(String(name))),
      'volumes',
    ),
    ...leavesOf({ ...restOf(pod), program: configured(containerOf(pod), 'command', '0'), labels, annotations }),
  ]);
}
