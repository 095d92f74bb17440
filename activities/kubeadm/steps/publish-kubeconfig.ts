import { identityOf, writeKubeconfig } from '../../../domain/kubeadm/kubeconfig.js';
import { IDENTITY_ANNOTATION, KUBECONFIG_KEY, kubeconfigSecretName } from '../../../domain/kubeadm/names.js';
import type { StepContext } from '../../../domain/kubeadm/step-context.js';
import { SECRETS } from '../../../domain/resource/builtin.js';
import { secretData } from '../../../domain/resource/secret-data.js';
import { withCluster } from '../cluster-access.js';
import { assertSecretIsOurs, readStoredKubeconfig } from '../inputs.js';
import type { Clients } from '../node-access.js';

/** The Secret has no owner: it is how a Provisioning that is made again knows its cluster. Gives the identity. */
export async function publishKubeconfig(clients: Clients, site: StepContext): Promise<string> {
  const { api } = clients;
  const credentials = await withCluster(clients, site, (master) => Promise.resolve(master.credentials));
  const identity = identityOf(credentials.ca) ?? '';
  const name = { namespace: site.revision.namespace, name: kubeconfigSecretName(site.name) };
  assertSecretIsOurs(await readStoredKubeconfig(api, name.namespace, site.name), identity);
  const kubeconfig = writeKubeconfig(site.name, { ...credentials, server: `https://${site.server}` });
  await api.update(SECRETS, name, (secret) => ({
    ...secret,
    metadata: {
      ...(secret?.metadata ?? name),
      labels: { ...secret?.metadata.labels, cluster: site.name },
      annotations: { ...secret?.metadata.annotations, [IDENTITY_ANNOTATION]: identity },
    },
    data: { ...secret?.data, ...secretData({ [KUBECONFIG_KEY]: kubeconfig }) },
  }));
  return identity;
}
