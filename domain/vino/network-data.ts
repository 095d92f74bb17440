import { keyOf } from '../resource/object.js';
import { stalled, type Problem } from '../resource/problem.js';
import { compileTemplate, TemplateError, type Template } from '../template/index.js';
import type { HostPlan, PlannedVm } from './host-plan.js';
import type { VinoName } from './names.js';
import type { NodeSet, VinoSpec } from './schema.js';
import { templateData } from './template-data.js';
import type { ValidVino } from './validation.js';

/** Where a Secret or a ConfigMap holds its template. */
export const TEMPLATE_KEY = 'template';

function templateSecretOf(vino: VinoName, { networkDataTemplate }: NodeSet): VinoName | undefined {
  const { name, namespace } = networkDataTemplate ?? {};
  return name ? { namespace: namespace || vino.namespace, name } : undefined;
}

export function templateSecrets(vino: VinoName & { spec: VinoSpec }): VinoName[] {
  const names = (vino.spec.nodes ?? []).flatMap((nodeSet) => templateSecretOf(vino, nodeSet) ?? []);
  return [...new Map(names.map((name) => [keyOf(name), name])).values()];
}

export type NetworkDataRenderer = (plan: HostPlan, vm: PlannedVm) => Buffer;

/** `sources` holds each template's text by `namespace/name` of its Secret. */
export function networkDataRenderer(
  vino: ValidVino,
  sources: ReadonlyMap<string, string | undefined>,
): NetworkDataRenderer {
  const compiled = new Map<string, Template>();
  // A template that runs into a limit would do so for each VM, and hold up the worker that many times.
  const runaways = new Map<string, Problem>();

  return ({ networks }, { bmh, nodeSet, domain }) => {
    const secret = templateSecretOf(vino, nodeSet);
    if (!secret)
      throw stalled('TemplateMissing', `Node set ${nodeSet.name} has no networkDataTemplate. Name a Secret there.`);
    const key = keyOf(secret);
    const source = sources.get(key);
    if (source === undefined) {
      const missing = `Secret ${key} is missing or has no key "${TEMPLATE_KEY}"`;
      throw stalled('TemplateMissing', `${missing}. Put the network-data template of node set ${nodeSet.name} there.`);
    }
    const runaway = runaways.get(key);
    if (runaway) throw runaway;
    try {
      const template = compiled.get(key) ?? compileTemplate(source);
      compiled.set(key, template);
      return template(templateData(vino.dialect, { bmhName: bmh, node: nodeSet, networks, domain }));
    } catch (error) {
      if (!(error instanceof TemplateError)) throw error;
      const problem = stalled(
        'TemplateFailed',
        `The template in Secret ${key}, ${withoutPassword(vino.spec, error.message)}`,
      );
      if (error.isOutOfSteps) runaways.set(key, problem);
      throw problem;
    }
  };
}

/** For text that quotes what a template or the API server was given. */
export function withoutPassword({ bmcCredentials: { password } }: VinoSpec, text: string): string {
  return password ? text.replaceAll(password, '<password>') : text;
}
