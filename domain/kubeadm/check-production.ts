import { chartFaults } from '../charts/check.js';
import type { FieldIssue } from '../resource/validation.js';
import { ENCRYPTION_FLAG } from './encryption.js';
import { namesIn } from './files.js';
import { apiServerFlag } from './full-config.js';
import type { Settings } from './settings.js';

/** Faults of `files`, `encryptSecrets`, `kubeProxy` and `charts`, with paths from `spec.kubeadm`. */
export function* checkProductionFields(settings: Settings): Generator<FieldIssue> {
  const { files = {}, charts = {}, config, encryptSecrets, kubeProxy, network } = settings;
  for (const [name, { configMap, secretName }] of Object.entries(files)) {
    if (!configMap === !secretName) yield { path: ['files', name], message: 'takes either configMap or secretName' };
  }
  for (const name of namesIn(JSON.stringify(config))) {
    const [entry = ''] = name.split('/');
    if (!Object.hasOwn(files, entry))
      yield { path: ['config'], message: `names {files}/${name}, so spec.kubeadm.files needs the entry ${entry}` };
  }
  if (encryptSecrets && apiServerFlag(settings, ENCRYPTION_FLAG) !== undefined) {
    yield { path: ['encryptSecrets'], message: `cannot be set beside your own ${ENCRYPTION_FLAG}: keep only that` };
  }
  if (kubeProxy === false && network === 'flannel') {
    yield { path: ['kubeProxy'], message: 'cannot be false with Flannel, which needs it: set network to none' };
  }
  for (const { path, message } of chartFaults(charts)) yield { path: ['charts', ...path], message };
}
