import { PROVISIONINGS } from '../../dist/domain/provisioning/schema.js';
import { KubernetesLab } from '../../dist/lab/hosts/kubernetes-lab.js';
import { Lab } from '../../dist/lab/hosts/lab.js';
import { prepareLab } from '../../dist/lab/hosts/prepare.js';
import { Installation } from '../installation.js';
import { median, range, seconds, sized, within } from '../timing.js';
import { installWithScript } from './plain-script.js';

const ROUNDS = sized(3, 1);

export const prepare = () => prepareLab({ kubernetes: true });

async function timeMetalflow(m, site, hosts) {
  const ref = { namespace: await m.addSite(site.lab), name: 'bench' };
  const [master, ...workers] = hosts.map(({ name, address }) => ({ [name]: { address } }));
  const provisioning = { metadata: ref, spec: { masters: [master], workers, kubeadm: site.kubeadm() } };
  return seconds(() =>
    Promise.all([m.reaches(PROVISIONINGS, ref, 'Ready'), m.api.create(PROVISIONINGS, provisioning)]),
  );
}

/** The hosts are switched off afterwards, so that no cluster runs beside the next install. */
async function onBlankHosts(site, work) {
  const hosts = await site.startNodes(2);
  try {
    return await work(hosts);
  } finally {
    await Promise.all(hosts.map((host) => host.kill()));
  }
}

export async function measure() {
  const lab = await Lab.start();
  const [ours, script] = [[], []];
  try {
    const site = await KubernetesLab.start(lab);
    for (const round of range(ROUNDS)) {
      script[round] = await onBlankHosts(site, (hosts) => seconds(() => installWithScript(site, hosts)));
      ours[round] = await Installation.use((m) => onBlankHosts(site, (hosts) => timeMetalflow(m, site, hosts)));
    }
  } finally {
    await lab.stop();
  }
  return [{ work: 'Two-node kubeadm install', ...within(median(ours), median(script), 1.2, 'a plain script') }];
}
