import type { Obstacle } from '../../resource/problem.js';
import { refusal } from '../spec/refused-edits.js';
import { ENCRYPTION_FLAG } from '../encryption.js';
import { refuseMasterRestart } from '../gate/gate.js';
import { apiServerFlag } from '../full-config.js';
import { stepsIn } from '../steps/index.js';
import type { Draft } from './draft.js';
import { areMastersInStep } from './encryption-stage.js';
import { mastersOf } from './roster.js';
import type { Aim, Situation } from './cluster-state.js';

export function refuseEncryptionChange({ goal: { settings }, accepted }: Situation): Obstacle | undefined {
  if (accepted.settings.encryption && !settings.encryptSecrets) {
    const message = 'cannot be turned off, since the Secrets are written with its key. Set it to true again.';
    return refusal('ChangeRefused', `spec.kubeadm.encryptSecrets ${message}`);
  }
  if (!settings.encryptSecrets || apiServerFlag(accepted.settings, ENCRYPTION_FLAG) === undefined) return undefined;
  return refusal(
    'ChangeRefused',
    `spec.kubeadm.encryptSecrets cannot take over from your own ${ENCRYPTION_FLAG}, whose Secrets would be lost. Undo the edit.`,
  );
}

/** Once every master writes with the newest key, no Secret may be left without it, nor an old copy of one in etcd. */
export function planRewrite(draft: Draft, situation: Situation, aim: Aim): void {
  const { encryption } = aim.settings;
  const { facts, members, accepted } = situation;
  if (aim.source !== 'spec' || !aim.settings.encryptSecrets) return;
  const key = encryption?.keys.at(-1) ?? '';
  const isWrittenWith = encryption?.writes === key && accepted.settings.encryption?.writes === key;
  if (isWrittenWith && facts.cluster?.rewrittenWith === key) return;
  if (!isWrittenWith || !areMastersInStep(situation) || stepsIn(draft).some(({ kind }) => kind !== 'awaitChart')) {
    draft.isPartial = true;
    return;
  }
  const masters = mastersOf(members).map(({ node }) => node);
  draft.stopAt(masters.map(({ name }) => refuseMasterRestart(draft.etcd, name)).find(Boolean));
  draft.add('encrypt', { kind: 'rewriteSecrets' }, { kind: 'purgeEtcd', nodes: masters, key });
}
