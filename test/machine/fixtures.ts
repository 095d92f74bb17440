import { REGION } from '../support/ecs/account.js';

export const base64 = (data, encoding = 'utf8') => Buffer.from(data, encoding).toString('base64');

export const credentialsFile = ({ accessKeyId, accessKeySecret }) =>
  `[default]\ntype = access_key\naccess_key_id = ${accessKeyId}\naccess_key_secret = ${accessKeySecret}\n`;

/** A provider spec that a fresh account of the stand-in accepts. */
export const providerSpec = (changes = {}) => ({
  apiVersion: 'machine.openshift.io/v1',
  kind: 'AlibabaCloudMachineProviderConfig',
  regionId: REGION,
  instanceType: 'ecs.g6.large',
  imageId: 'm-linux',
  resourceGroup: { type: 'ID', id: 'rg-main' },
  securityGroups: [{ type: 'ID', id: 'sg-nodes' }],
  vSwitch: { type: 'ID', id: 'vsw-a' },
  credentialsSecret: { name: 'cloud' },
  ...changes,
});

export const CLUSTER_LABEL = 'machine.openshift.io/cluster-api-cluster';

export const machineManifest = (metadata, changes = {}, spec = {}) => ({
  apiVersion: 'machine.openshift.io/v1beta1',
  kind: 'Machine',
  metadata: { labels: { [CLUSTER_LABEL]: 'edge' }, ...metadata },
  spec: { providerSpec: { value: providerSpec(changes) }, ...spec },
});
