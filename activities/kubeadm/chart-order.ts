import type { KubeApi } from '../../adapters/kubernetes/api.js';
import { API_PORT, parseEndpoint } from '../../domain/features/api-endpoint/endpoint.js';
import type { Settings } from '../../domain/features/pools.js';
import type { SettingsHashes } from '../../domain/kubeadm/state/hashes.js';
import { superseded } from '../../domain/resource/problem.js';
import { readOrder, type ChartOrder } from '../charts/order.js';

export interface ChartScope extends Pick<SettingsHashes, 'apiAddress' | 'request'> {
  api: Pick<KubeApi, 'get'>;
  revision: { namespace: string };
  name: string;
  settings: Settings;
}

export function readChartOrder(
  { api, revision, name, settings, apiAddress, request }: ChartScope,
  chart: string,
): Promise<ChartOrder> {
  const { charts, podSubnet, serviceSubnet, controlPlaneEndpoint = '' } = settings;
  const spec = charts?.[chart];
  if (!spec) throw superseded();
  // An address, since a pod that is not on the host's network does not know the API's stable name.
  const { host = apiAddress ?? '', port = API_PORT } = parseEndpoint(controlPlaneEndpoint) ?? {};
  const placeholders = { apiHost: host, apiPort: String(port), podSubnet, serviceSubnet, clusterName: name };
  return readOrder(chart, spec, { api, namespace: revision.namespace, placeholders, request });
}
