import { IP_POOLS, type IpPool } from '../../domain/ipam/pool.js';
import { parseIp } from '../../domain/network/address.js';
import type { Secret } from '../../domain/resource/builtin.js';
import { DNS_SUBDOMAIN } from '../../domain/resource/names.js';
import { keyOf, type KubeObject } from '../../domain/resource/object.js';
import { messageOf } from '../../domain/resource/problem.js';
import { secretText } from '../../domain/resource/secret-data.js';
import { invalidSpec } from '../../domain/resource/validation.js';
import { vinoDefinitions } from '../../domain/vino/definition.js';
import { selects } from '../../domain/vino/membership.js';
import { BRIDGE_KEY, type VinoName } from '../../domain/vino/names.js';
import { TEMPLATE_KEY } from '../../domain/vino/network-data.js';
import { previewAllocator, previewVino, type HostPreview } from '../../domain/vino/preview.js';
import { VINOES } from '../../domain/vino/schema.js';
import { stockBuilderWarnings } from '../../domain/vino/stock-builder.js';
import { checkVino, type ValidVino } from '../../domain/vino/validation.js';
import { loadManifests } from '../resources/manifest-files.js';

const SAMPLE_HOST = 'node-a';

export interface VinoPreview extends VinoName {
  hosts: HostPreview[];
  warnings: string[];
}

/** `hosts` are `name` or `name=bridge address`. */
export async function previewFiles(paths: string[], namespace: string, hosts?: string[]): Promise<VinoPreview[]> {
  const manifests = await loadManifests(paths, vinoDefinitions, namespace);
  const objects = manifests.map(({ object }) => ({
    ...object,
    metadata: { ...object.metadata, namespace: object.metadata.namespace || namespace },
  }));
  const ofKind = <T extends KubeObject>(kind: string): T[] =>
    objects.filter((object) => object.kind === kind) as KubeObject[] as T[];
  if (ofKind(VINOES.kind).length === 0) throw new Error('The files hold no Vino.');

  const templates = new Map(ofKind<Secret>('Secret').map((secret) => [keyOf(secret.metadata), templateIn(secret)]));
  const allocator = previewAllocator(ofKind<IpPool>(IP_POOLS.kind));
  return ofKind(VINOES.kind).map((manifest) => {
    const checked = checkVino(manifest);
    if (!checked.ok) throw invalidSpec(checked.issues);
    const vino = checked.value;
    const warnings = stockBuilderWarnings(vino);
    try {
      const nodes = hosts ? namedNodes(hosts) : nodesFor(vino, ofKind('Node'));
      return {
        namespace: vino.namespace,
        name: vino.name,
        hosts: previewVino(vino, nodes, templates, allocator),
        warnings,
      };
    } catch (error) {
      throw new Error(`Vino ${keyOf(vino)}: ${messageOf(error)}`);
    }
  });
}

function templateIn(secret: Secret): string | undefined {
  const written: unknown = secret.stringData?.[TEMPLATE_KEY] ?? secret.data?.[TEMPLATE_KEY] ?? '';
  if (typeof written !== 'string')
    throw new Error(`Secret ${keyOf(secret.metadata)}: "${TEMPLATE_KEY}" must be text; start it with "|".`);
  return secret.stringData?.[TEMPLATE_KEY] ?? secretText(secret, TEMPLATE_KEY);
}

function nodesFor(vino: ValidVino, nodes: KubeObject[]): KubeObject[] {
  if (nodes.length === 0) return namedNodes([SAMPLE_HOST]);
  const selected = nodes.filter((node) => selects(vino.spec.nodeSelector?.matchLabels, node));
  if (selected.length === 0) throw new Error('nodeSelector matches none of the Nodes in the files.');
  return selected;
}

function namedNodes(hosts: string[]): KubeObject[] {
  const nodes = hosts.map((host): KubeObject => {
    const [name = '', bridge, ...rest] = host.split('=');
    if (!DNS_SUBDOMAIN.test(name) || rest.length > 0 || (bridge !== undefined && !parseIp(bridge))) {
      throw new Error(
        `--host ${host} must be a node's name, alone or with its bridge's address, as in edge-1=192.168.0.1.`,
      );
    }
    return { metadata: { name, labels: bridge ? { [BRIDGE_KEY]: bridge } : {} } };
  });
  return [...new Map(nodes.map((node) => [node.metadata.name, node])).values()];
}
