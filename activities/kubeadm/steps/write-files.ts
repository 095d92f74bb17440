import { fileDrift, filesAt, FILES_FOLDER, pathOfFile } from '../../../domain/kubeadm/files.js';
import { fileNamesOf, filesOf } from '../../../domain/kubeadm/state/hashes.js';
import type { ClusterNode } from '../../../domain/provisioning/cluster.js';
import { withMember, type InspectedHost } from '../node-access.js';
import type { StepScope } from '../step-scope.js';

/** Brings these of `spec.kubeadm.files` up to date, and removes those that it no longer has. */
export async function writeFiles(scope: StepScope, { host }: InspectedHost, names: string[]): Promise<void> {
  if (names.length === 0) return;
  const { files } = await scope.readContents();
  await host.os.files.makePrivateFolder(FILES_FOLDER);
  for (const name of names) {
    const [path, content] = [pathOfFile(name), files.get(name)];
    await (content ? host.os.files.write(path, content, { mode: 0o600 }) : host.os.files.remove([path]));
  }
}

export function mendFiles(scope: StepScope, found: InspectedHost): Promise<void> {
  const { outdated, dropped } = fileDrift(found.report.files, scope.settings.fileHashes);
  return writeFiles(scope, found, [...outdated, ...dropped]);
}

/** It restarts nothing: the files that a component is made from have been through the gate by now. */
export function syncFiles(scope: StepScope, node: ClusterNode): Promise<void> {
  return withMember(scope, node, (member) => mendFiles(scope, member));
}

/** Those that a component is made from, and those that have been dropped from a folder that it names. */
export function gatedFiles(
  { settings }: StepScope,
  { report }: InspectedHost,
  component: 'kubelet' | 'controlPlane',
): string[] {
  const present = filesAt(fileNamesOf(component, settings), Object.keys(report.files.present));
  return [...new Set([...Object.keys(filesOf(component, settings)), ...present])];
}
