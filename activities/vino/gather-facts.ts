import { IP_POOLS } from '../../domain/ipam/pool.js';
import { CONFIG_MAPS, DAEMON_SETS, namespaced, NODES, PODS, SECRETS, type Pod } from '../../domain/resource/builtin.js';
import { keyOf, refOf, type KubeObject } from '../../domain/resource/object.js';
import { secretText } from '../../domain/resource/secret-data.js';
import { invalidSpec } from '../../domain/resource/validation.js';
import { isUpToDate, podsByHost, type ControllerRevision } from '../../domain/vino/builders.js';
import { daemonSetTemplateName } from '../../domain/vino/daemon-set.js';
import type { VinoFacts } from '../../domain/vino/facts.js';
import { VM_HOSTS } from '../../domain/vino/host-objects.js';
import { daemonSetName, ownerSelector, type VinoName } from '../../domain/vino/names.js';
import { TEMPLATE_KEY, templateSecrets } from '../../domain/vino/network-data.js';
import { VINOES, type Vino } from '../../domain/vino/schema.js';
import { checkVino, type ValidVino } from '../../domain/vino/validation.js';
import type { KubeApi } from '../../adapters/kubernetes/api.js';

const REVISIONS = namespaced<ControllerRevision>('apps/v1', 'ControllerRevision', 'controllerrevisions');

export interface VinoContext {
  api: KubeApi;
  namespace: string;
}

/** Reads from the API server and never from a cache: what is deleted and released is decided on these facts. */
export async function gatherFacts(context: VinoContext, resource: Vino): Promise<VinoFacts> {
  const { api, namespace } = context;
  const name = refOf(VINOES, resource);
  const vino = resource.metadata.deletionTimestamp ? undefined : validated(resource);
  // Before the pods, so that no builder seen here is older than the one that a Node's claim names.
  const nodes = await api.list(NODES);
  const [daemonSetTemplate, templates, daemonSet, pods, pools, bareMetalHosts, secrets] = await Promise.all([
    vino && api.get(CONFIG_MAPS, daemonSetTemplateName(vino.spec, namespace)),
    readTemplates(api, vino ? templateSecrets(vino) : []),
    api.get(DAEMON_SETS, { namespace, name: daemonSetName(name) }),
    readBuilders(context, name),
    api.list(IP_POOLS, { namespace }),
    api.list(VM_HOSTS, { namespace }),
    api.list(SECRETS, { namespace, fieldSelector: 'type!=helm.sh/release.v1' }),
  ]);
  const inDoubt = daemonSet && [...pods.values()].some((pod) => !isUpToDate(pod, daemonSet, []));
  return {
    name,
    vino,
    runtimeNamespace: namespace,
    now: new Date(),
    daemonSetTemplate,
    templates,
    daemonSet,
    revisions: inDoubt ? await api.list(REVISIONS, { namespace, labelSelector: ownerSelector(name) }) : [],
    pods,
    nodes: byName(nodes),
    pools,
    bareMetalHosts: byName(bareMetalHosts),
    secrets: byName(secrets),
  };
}

export async function readBuilders(
  { api, namespace }: VinoContext,
  vino: VinoName,
  host?: string,
): Promise<Map<string, Pod>> {
  const fieldSelector = host && `spec.nodeName=${host}`;
  return podsByHost(await api.list(PODS, { namespace, labelSelector: ownerSelector(vino), fieldSelector }));
}

function validated(resource: Vino): ValidVino {
  const checked = checkVino(resource);
  if (!checked.ok) throw invalidSpec(checked.issues);
  return checked.value;
}

async function readTemplates(api: KubeApi, names: VinoName[]): Promise<Map<string, string | undefined>> {
  const read = async (name: VinoName): Promise<[string, string | undefined]> => {
    const secret = await api.get(SECRETS, name);
    return [keyOf(name), secret && secretText(secret, TEMPLATE_KEY)];
  };
  return new Map(await Promise.all(names.map(read)));
}

function byName<T extends KubeObject>(objects: T[]): Map<string, T> {
  return new Map(objects.map((object) => [object.metadata.name, object]));
}
