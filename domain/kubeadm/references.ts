import type { KubeadmSpec } from '../provisioning/kubeadm-schema.js';

const given = (names: (string | undefined)[]): string[] => names.filter((name) => name !== undefined);

export function fileConfigMapsOf({ files = {} }: KubeadmSpec): string[] {
  return given(Object.values(files).map(({ configMap }) => configMap));
}

/** Those besides the proxy's. */
export function secretsOf({ registries = {}, files = {}, charts = {}, backup }: KubeadmSpec): string[] {
  return given([
    ...[registries, files, charts].flatMap((map) =>
      Object.values<{ secretName?: string }>(map).map((item) => item.secretName),
    ),
    ...Object.values(charts).map(({ valuesSecretName }) => valuesSecretName),
    backup?.s3?.secretName,
  ]);
}
