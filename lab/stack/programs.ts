import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { condaPrefix, condaProgram, type InstallOptions } from './conda.js';
import { downloadRelease, releasePath } from './download.js';
import { type Release, releaseOf } from './releases.js';
import { findOnPath } from './search-path.js';

const CONDA_PACKAGES = {
  temporal: 'temporalio-cli=1.7.0',
  etcd: 'etcd=3.4.16',
  'kube-apiserver': 'kubernetes-server=1.34.3',
  'kube-controller-manager': 'kubernetes-server=1.34.3',
  kubectl: 'kubernetes-client=1.34.3',
  helm: 'kubernetes-helm=4.2.0',
  'ansible-inventory': 'ansible-core',
  'docker-compose': 'docker-compose',
  actionlint: 'actionlint',
};

export type Program = keyof typeof CONDA_PACKAGES;

export interface FindOptions extends InstallOptions {
  /** Try conda-forge before PATH, whose kubectl or helm may be of any age, or a wrapper. */
  preferPinned?: boolean;
  releaseOf?: (program: string) => Release | undefined;
}

/** The path of a program: from PATH, else the cache, else conda-forge, else its makers' release. */
export async function findProgram(program: Program, options: FindOptions = {}): Promise<string> {
  const { env, preferPinned } = options;
  const onPath = findOnPath(program, env);
  if (onPath && !preferPinned) return onPath;

  const spec = CONDA_PACKAGES[program];
  const release = (options.releaseOf ?? releaseOf)(program);
  const cached = [join(condaPrefix(spec, env), 'bin', program), ...(release ? [releasePath(release, env)] : [])];
  const installed = cached.find((path) => existsSync(path));
  if (installed) return installed;

  const failures: string[] = [];
  const note = (error: Error): undefined => void failures.push(error.message.trim());
  const path =
    (await condaProgram(spec, program, options).catch(note)) ??
    onPath ??
    (release && (await downloadRelease(release, options).catch(note)));
  if (path) return path;
  throw new Error(`Could not find or install ${program}. Put it on PATH and try again.\n${failures.join('\n')}`);
}

export interface StackPrograms {
  temporal: string;
  etcd: string;
  apiServer: string;
  /** Kubernetes publishes none for macOS. */
  controllerManager: string | undefined;
}

/** Finds or installs everything that `startStack` runs. */
export async function stackPrograms(options: FindOptions = {}): Promise<StackPrograms> {
  return {
    temporal: await findProgram('temporal', options),
    etcd: await findProgram('etcd', options),
    apiServer: await findProgram('kube-apiserver', options),
    controllerManager: await findProgram('kube-controller-manager', options).catch((error: unknown) => {
      if (process.platform === 'linux') throw error;
      return undefined;
    }),
  };
}
