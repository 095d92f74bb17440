import { firstEncryption, nextStage, type Encryption } from '../../features/encryption/stages.js';
import type { SettingsRecord } from '../state/accepted.js';
import type { Goal } from '../state/goal.js';
import { digestsOn, type HashedSettings } from '../state/hashes.js';
import type { NodeRef, Observed } from '../state/observed.js';
import { joinedAmong, mastersOf, type Roster } from './roster.js';

interface Present extends Roster {
  goal: Goal;
  observed: Observed;
  record: SettingsRecord;
  recordHolder?: NodeRef;
  applied: HashedSettings;
}

/** Every API server, also one that is away or on its way out, is known to run on the accepted settings. */
export function areMastersInStep({ goal, observed, members, unreachable, applied }: Present): boolean {
  const hasJoined = ({ name }: { name: string }): boolean => !!observed.etcd?.some((member) => member.name === name);
  return (
    observed.cluster !== undefined &&
    !unreachable.some(hasJoined) &&
    !goal.leaving.some(hasJoined) &&
    mastersOf(joinedAmong(goal.leaving, observed)).length === 0 &&
    mastersOf(members).every(
      ({ node, membership }) => membership.configuration === digestsOn(applied, node.name).configuration,
    )
  );
}

/** The stage of encryption to work towards. `digestWith` gives the control plane's hash at a stage. */
export function wantedEncryption(present: Present, digestWith: (stage: Encryption) => string): Encryption | undefined {
  const { goal, observed, record, members, recordHolder } = present;
  const { encryption } = record.accepted;
  if (!goal.settings.encryptSecrets) return undefined;
  if (!recordHolder) return firstEncryption(goal.rotateKey);

  // Once a stage has begun it stays wanted, though the API is down for it or a master drops out.
  const tried = [...members.flatMap(({ host }) => host.changes), ...record.failures];
  const next = nextStage(encryption, goal.rotateKey, encryption?.writes);
  const nextDigest = digestWith(next);
  if (tried.some(({ digest }) => digest === nextDigest)) return next;
  return areMastersInStep(present)
    ? nextStage(encryption, goal.rotateKey, observed.cluster?.rewrittenWith)
    : encryption;
}
