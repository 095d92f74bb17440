/** A program as its makers publish it. */
export interface Release {
  /** Names the download in the cache. */
  name: string;
  url: string;
  /** A pinned SHA-256 or SHA-512 in hex, or else the address of the makers' own SHA-256 file. */
  checksum: { pinned: string } | { url: string };
  /** The program's path inside a .tar.gz. Without it, the download is the program. */
  member?: string;
}

const KUBERNETES = '1.34.1';
const TEMPORAL = '1.7.0';
export const HELM = '4.2.0';

// From envtest-releases.yaml in kubernetes-sigs/controller-tools.
const ENVTEST_SHA512: Record<string, string> = {
  'darwin-amd64':
    'd9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0',
  'darwin-arm64':
    '43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809',
  'linux-amd64':
    'c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd',
  'linux-arm64':
    'bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903',
};

const TEMPORAL_SHA256: Record<string, string> = {
  'darwin-amd64': 'a289156e464bdbb667a125b5e94abeab98a74814771ea4828731970cab4e907c',
  'darwin-arm64': '88a59ea7b1a51309a873e2a914360865123d5b36528d55f8d7c34c6d79007fda',
  'linux-amd64': '8b5de72e622f4ae062d0d5d948ca398de6212d63b2f25766a1cb810a3dc2d0ed',
  'linux-arm64': 'f78d8cf0353b4e04c9024f11e66eaba372f07efe9956de0f41cf03bd31c302f3',
};

/** The makers' release of a program for this platform, if they publish one. */
export function releaseOf(
  program: string,
  os: string = process.platform,
  cpu: string = process.arch,
): Release | undefined {
  const arch = cpu === 'x64' ? 'amd64' : cpu;
  const pinned = (program === 'temporal' ? TEMPORAL_SHA256 : ENVTEST_SHA512)[`${os}-${arch}`];
  if (!pinned) return undefined;

  if (['etcd', 'kube-apiserver', 'kubectl'].includes(program)) {
    const name = `envtest-v${KUBERNETES}-${os}-${arch}`;
    const url = `https://github.com/kubernetes-sigs/controller-tools/releases/download/envtest-v${KUBERNETES}/${name}.tar.gz`;
    return { name, url, checksum: { pinned }, member: `controller-tools/envtest/${program}` };
  }
  if (program === 'kube-controller-manager' && os === 'linux') return kubernetesRelease(program, KUBERNETES, cpu);
  if (program === 'helm') {
    const name = `helm-v${HELM}-${os}-${arch}`;
    const url = `https://get.helm.sh/${name}.tar.gz`;
    return { name, url, checksum: { url: `${url}.sha256sum` }, member: `${os}-${arch}/helm` };
  }
  if (program === 'temporal') {
    const name = `temporal_cli_${TEMPORAL}_${os}_${arch}`;
    const folder = `https://github.com/temporalio/cli/releases/download/v${TEMPORAL}`;
    return { name, url: `${folder}/${name}.tar.gz`, checksum: { pinned }, member: program };
  }
  return undefined;
}

/** Kubernetes publishes its servers and kubeadm only for Linux. */
export function kubernetesRelease(program: string, version: string, cpu: string = process.arch): Release {
  const arch = cpu === 'x64' ? 'amd64' : cpu;
  const url = `https://dl.k8s.io/v${version}/bin/linux/${arch}/${program}`;
  return { name: `${program}-v${version}-linux-${arch}`, url, checksum: { url: `${url}.sha256` } };
}
