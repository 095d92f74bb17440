import { readRevision } from '../../adapters/kubernetes/lifecycle.js';
import { withAccepted } from '../../domain/kubeadm/state/accepted.js';
import type { ConfiguredNode } from '../../domain/kubeadm/config.js';
import { specSettingsOf } from '../../domain/kubeadm/state/goal.js';
import { hostFactsOf } from '../../domain/kubeadm/hosts/install-state.js';
import { labelsAndTaintsByNode, type LabelsAndTaints } from '../../domain/kubeadm/spec/labels-and-taints.js';
import type { Settings } from '../../domain/kubeadm/settings.js';
import { isMaster, type StepContext } from '../../domain/kubeadm/steps/context.js';
import { contentsDigestOf, recordOf } from '../../domain/kubeadm/state/hashes.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { digestOf } from '../../domain/resource/names.js';
import { Problem, superseded } from '../../domain/resource/problem.js';
import { redact } from '../../domain/ssh/redact.js';
import { inputsDigest } from './inputs.js';
import { withMember, type Clients, type InspectedHost } from './node-access.js';
import { onlyRegistries, readKeptContents, readSpecContents, type NodeContents } from './node-contents.js';

/** A step's context, with all that is too large for workflow history. */
export interface StepScope extends Clients, StepContext {
  settings: Settings;
  labelling: Map<string, LabelsAndTaints>;
  readContents: () => Promise<NodeContents>;
  /** From the Secrets in `files` and `registries`. */
  secretWords: string[];
}

/** Runs one attempt at a step. kubeadm or a component may quote a file in the step's failure. */
export async function runStep<T>(
  clients: Clients,
  context: StepContext,
  step: (scope: StepScope) => Promise<T>,
): Promise<T> {
  const scope = await openStep(clients, context);
  try {
    return await step(scope);
  } catch (error) {
    if (!(error instanceof Problem) || scope.secretWords.length === 0) throw error;
    throw new Problem({ ...error.toObstacle(), message: redact(error.message, scope.secretWords) });
  }
}

/** Comes before every attempt at a step, so that none ever starts for a spec that has been replaced. */
async function openStep({ api, hosts }: Clients, context: StepContext): Promise<StepScope> {
  const provisioning = await readRevision(api, PROVISIONINGS, context.revision);
  const { source, recordHolder, server, version } = context;
  let settings: Settings = { ...specSettingsOf(provisioning), encryption: context.encryption };
  const { permittedInputs, revision, name } = context;
  if (
    permittedInputs &&
    permittedInputs !== (await inputsDigest(api.get.bind(api), revision.namespace, name, settings))
  )
    throw superseded();
  let contents: NodeContents | undefined;
  let secretWords: string[] = [];
  if (context.contents) {
    const found = await readSpecContents(api, context.revision.namespace, settings);
    settings = { ...settings, ...found.hashes };
    if (contentsDigestOf(settings) !== context.contents) throw superseded();
    contents = found;
    ({ secretWords } = found);
  }
  const access = { ...context, hosts };
  if (source === 'accepted' && recordHolder) {
    const observed = await withMember(access, recordHolder, ({ report }) =>
      Promise.resolve(hostFactsOf(report, context, true)),
    );
    settings = withAccepted(settings, recordOf(observed, settings, server).accepted);
  }
  settings = { ...settings, proxyState: context.proxyState, logins: context.logins ?? settings.logins };
  const newer = context.logins && (await readSpecContents(api, context.revision.namespace, onlyRegistries(settings)));
  if (newer && digestOf(newer.hashes.logins) !== digestOf(context.logins)) throw superseded();
  if (newer) ({ secretWords } = newer);
  const readContents = async (): Promise<NodeContents> =>
    (contents ??=
      source === 'accepted' && recordHolder
        ? await withMember(access, recordHolder, ({ host }) => readKeptContents(host, settings, newer?.registries))
        : { files: new Map(), registries: {} });
  return {
    ...access,
    api,
    settings: { ...settings, version, patchLevel: context.patchLevel, containerd: context.containerd },
    labelling: labelsAndTaintsByNode(provisioning),
    readContents,
    secretWords,
  };
}

export function configuredNode(
  { labelling }: Pick<StepScope, 'labelling'>,
  { node, report, holds }: InspectedHost,
): ConfiguredNode {
  const ip = (holds === 'member' ? report.member?.ip : report.ip) ?? '';
  return {
    name: node.name,
    ip,
    controlPlane: isMaster(node),
    labelling: labelling.get(node.name),
    ranInit: report.ranInit,
  };
}
