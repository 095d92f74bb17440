import { PROVISIONINGS } from '../../dist/domain/provisioning/schema.js';
import { KubernetesLab } from '../../dist/lab/hosts/kubernetes-lab.js';
import { Lab } from '../../dist/lab/hosts/lab.js';

export async function withSite(work) {
  const lab = await Lab.start();
  try {
    return await work(await KubernetesLab.start(lab));
  } finally {
    await lab.stop();
  }
}

/** The hosts are switched off afterwards, so that no cluster runs beside the next. */
export async function onBlankHosts(site, count, work) {
  const hosts = await site.startNodes(count);
  try {
    return await work(hosts);
  } finally {
    await Promise.all(hosts.map((host) => host.kill()));
  }
}

/** With the first host as the master. */
export async function installWithMetalflow(m, ref, hosts, kubeadm) {
  const [master, ...workers] = hosts.map(({ name, address }) => ({ [name]: { address } }));
  const provisioning = { metadata: ref, spec: { masters: [master], workers, kubeadm } };
  await Promise.all([m.reaches(PROVISIONINGS, ref, 'Ready'), m.api.create(PROVISIONINGS, provisioning)]);
}
