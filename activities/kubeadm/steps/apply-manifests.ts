import { FLANNEL, FLANNEL_REGISTRY, flannelObjects } from '../../../domain/kubeadm/network/flannel.js';
import type { ProxySettings } from '../../../domain/network/proxy.js';
import { CONFIG_MAPS } from '../../../domain/resource/builtin.js';
import type { KubeObject } from '../../../domain/resource/object.js';
import { messageOf, retryable, stalled } from '../../../domain/resource/problem.js';
import { listSome } from '../../../domain/resource/text.js';
import { fetchFile } from '../../../adapters/fetch-file.js';
import { KubeApiError } from '../../../adapters/kubernetes/api-error.js';
import type { KubeApi } from '../../../adapters/kubernetes/api.js';
import { Discovery } from '../../../adapters/kubernetes/discovery.js';
import type { KubeadmHost } from '../../../adapters/kubeadm/kubeadm-host.js';
import { withCluster } from '../cluster-access.js';
import { readProxy, readUserManifests } from '../inputs.js';
import type { StepScope } from '../step-scope.js';

/** In the cluster: what was last applied to it. It goes back in time with a restore, as the objects do. */
export const APPLIED = { namespace: 'kube-system', name: 'metalflow-manifests' };

export async function applyManifests(scope: StepScope): Promise<void> {
  const { api, settings, revision } = scope;
  const { objects, digest = '' } = await readUserManifests(api, revision.namespace, settings);
  const proxy = (await readProxy(api, revision.namespace, settings))?.settings;
  await withCluster(scope, async ({ host, cluster }) => {
    const applied = (await cluster.get(CONFIG_MAPS, APPLIED))?.data ?? {};
    const network = settings.network === 'flannel' ? FLANNEL.sha256 : '';
    if (network && applied.network !== network) {
      const isMirrored = settings.registries?.[FLANNEL_REGISTRY]?.mirrors?.length;
      await applyObjects(
        cluster,
        await (isMirrored ? fetchFlannelHere(settings.podSubnet) : fetchFlannel(host, settings.podSubnet, proxy)),
      );
    }
    await applyObjects(cluster, objects);
    await cluster.apply(CONFIG_MAPS, { metadata: APPLIED, data: { digest, network } });
  });
}

/** The master fetches it, since the site has the way to the internet that the images need too. */
export async function fetchFlannel(
  host: KubeadmHost,
  podSubnet: string,
  proxy?: ProxySettings,
  release = FLANNEL,
): Promise<KubeObject[]> {
  return flannelObjects(
    await host.node.fetch(release.url, { reason: 'FlannelUnavailable', proxy }),
    podSubnet,
    release,
  );
}

/** For a site that has its images from a mirror, and may have no way out. */
export async function fetchFlannelHere(podSubnet: string, release = FLANNEL): Promise<KubeObject[]> {
  const manifest = await fetchFile(release.url).catch((error: unknown) => {
    throw retryable(
      'FlannelUnavailable',
      `${messageOf(error)}. The worker fetches it, since ${FLANNEL_REGISTRY} has a mirror.`,
    );
  });
  return flannelObjects(manifest, podSubnet, release);
}

const FIRST = ['Namespace', 'CustomResourceDefinition'];

export async function applyObjects(cluster: KubeApi, objects: KubeObject[]): Promise<void> {
  const discovery = new Discovery(cluster);
  const rank = ({ kind = '' }: KubeObject): number => (FIRST.includes(kind) ? 0 : 1);
  for (const object of objects.toSorted((a, b) => rank(a) - rank(b))) {
    const { apiVersion = '', kind = '', metadata } = object;
    const label = `${kind} ${metadata.name}`;
    const type = await discovery.typeOf(apiVersion, kind);
    // Its CRD may have been applied a moment ago.
    if (!type) throw retryable('ManifestPending', `${label}: the cluster has no kind ${kind} in ${apiVersion}.`);
    const namespace = type.namespaced ? (metadata.namespace ?? 'default') : undefined;
    try {
      await cluster.apply(type, { ...object, metadata: { ...metadata, namespace } });
    } catch (error) {
      if (!(error instanceof KubeApiError) || error.code === 0) throw error;
      const fixed =
        error.status.details?.causes?.filter(({ message }) => message?.endsWith('field is immutable')) ?? [];
      // The API server's own message prints the field's whole value, as a Go struct.
      if (fixed.length) {
        const fields = listSome(fixed.map(({ field = '' }) => field));
        const remedy = 'Give it a new name, or delete it in the cluster and run `metalflow retry`.';
        throw stalled('ManifestInvalid', `${label} exists, and its ${fields} cannot be changed. ${remedy}`);
      }
      // The API server reports a field that it does not know as a fault of its own.
      const isLasting = error.remedy === 'stall' || error.message.includes('failed to create typed patch object');
      if (isLasting) throw stalled('ManifestInvalid', `The cluster refuses ${label}: ${error.message}`);
      throw retryable('ManifestPending', `${label}: ${error.message}`);
    }
  }
}
