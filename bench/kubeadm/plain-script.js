import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const API_VERSIONS = {
  KubeProxyConfiguration: 'kubeproxy.config.k8s.io/v1alpha1',
  KubeletConfiguration: 'kubelet.config.k8s.io/v1beta1',
};

/** Runs one of this folder's scripts on hosts of a KubernetesLab, the first as master, and returns what it printed. */
export async function runScript(name, site, hosts, wantedVersion = undefined) {
  const { version, imageRepository, packageRepository, config } = site.kubeadm(wantedVersion);
  const documents = Object.entries(API_VERSIONS).map(([kind, apiVersion]) => ({ apiVersion, kind, ...config[kind] }));
  const env = {
    PATH: process.env.PATH,
    SSH_KEY: site.lab.privateKeyFile,
    VERSION: version,
    PACKAGE_URL: packageRepository.url.replace('{minor}', version.split('.', 2).join('.')),
    IMAGE_REPOSITORY: imageRepository,
    ETCD_TAG: config.ClusterConfiguration.etcd.local.imageTag,
    CONFIG: documents.map((document) => JSON.stringify(document)).join('\n---\n'),
  };
  const script = fileURLToPath(new URL(name, import.meta.url));
  const { stdout } = await promisify(execFile)('bash', [script, ...hosts.map((host) => host.address)], { env });
  return stdout;
}
