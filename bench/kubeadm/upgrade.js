import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, fetch } from 'undici';
import { PROVISIONINGS } from '../../dist/domain/provisioning/schema.js';
import { EARLIER_KUBERNETES_VERSION, KUBERNETES_VERSION } from '../../dist/lab/hosts/artifacts.js';
import { prepareLab } from '../../dist/lab/hosts/prepare.js';
import { Installation } from '../installation.js';
import { seconds, within } from '../timing.js';
import { runScript } from './plain-script.js';
import { installWithMetalflow, onBlankHosts, withSite } from './site.js';

const ASK_EVERY_MS = 200;

export const prepare = () => prepareLab({ kubernetes: true, upgrades: true });

/** How long `work` takes, and for how much of that the host's API server is not ready. */
async function timeWithOutage(host, work) {
  const dispatcher = new Agent({ connect: { ca: await host.readFile('/etc/kubernetes/pki/ca.crt') } });
  const isReady = () =>
    fetch(`https://${host.address}:6443/readyz`, { dispatcher, signal: AbortSignal.timeout(1000) }).then(
      async (response) => (await response.text()) === 'ok',
      () => false,
    );
  let [isOver, down] = [false, 0];
  async function watch() {
    while (!isOver) {
      const start = performance.now();
      const [wasReady] = await Promise.all([isReady().catch(() => false), sleep(ASK_EVERY_MS)]);
      if (!wasReady) down += (performance.now() - start) / 1000;
    }
  }
  const [time] = await Promise.all([seconds(work).finally(() => (isOver = true)), watch()]);
  await dispatcher.destroy();
  return { time, down };
}

async function timeScript(site, hosts) {
  await runScript('install.sh', site, hosts, EARLIER_KUBERNETES_VERSION);
  return timeWithOutage(hosts[0], () => runScript('upgrade.sh', site, hosts));
}

async function timeMetalflow(m, site, hosts) {
  const ref = { namespace: await m.addSite(site.lab), name: 'bench' };
  await installWithMetalflow(m, ref, hosts, site.kubeadm(EARLIER_KUBERNETES_VERSION));
  await m.rests(PROVISIONINGS, ref);
  await m.printSteps();
  const times = await timeWithOutage(hosts[0], async () => {
    await m.api.patch(PROVISIONINGS, ref, { spec: { kubeadm: { version: KUBERNETES_VERSION } } });
    await m.until(PROVISIONINGS, ref, ({ metadata }) => metadata.generation === 2);
    await m.reaches(PROVISIONINGS, ref, 'Ready');
  });
  await m.printSteps();
  return times;
}

export function measure() {
  return withSite(async (site) => {
    const script = await onBlankHosts(site, 1, (hosts) => timeScript(site, hosts));
    const ours = await Installation.use((m) => onBlankHosts(site, 1, (hosts) => timeMetalflow(m, site, hosts)));
    return [
      { work: 'One-node upgrade', ...within(ours.time, script.time, 1, 'plain commands') },
      { work: 'Its API server is not ready', ...within(ours.down, script.down, 1, 'plain commands') },
    ];
  });
}
