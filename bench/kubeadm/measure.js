import { prepareLab } from '../../dist/lab/hosts/prepare.js';
import { Installation } from '../installation.js';
import { median, range, seconds, sized, within } from '../timing.js';
import { runScript } from './plain-script.js';
import { installWithMetalflow, onBlankHosts, withSite } from './site.js';

const ROUNDS = sized(3, 1);

export const prepare = () => prepareLab({ kubernetes: true });

async function timeMetalflow(m, site, hosts) {
  const ref = { namespace: await m.addSite(site.lab), name: 'bench' };
  const time = await seconds(() => installWithMetalflow(m, ref, hosts, site.kubeadm()));
  await m.printSteps();
  return time;
}

export function measure() {
  return withSite(async (site) => {
    const [ours, script] = [[], []];
    for (const round of range(ROUNDS)) {
      script[round] = await onBlankHosts(site, 2, (hosts) => seconds(() => runScript('install.sh', site, hosts)));
      ours[round] = await Installation.use((m) => onBlankHosts(site, 2, (hosts) => timeMetalflow(m, site, hosts)));
      console.error(`  The script ${script[round].toFixed(1)} s, Metalflow ${ours[round].toFixed(1)} s`);
    }
    return [{ work: 'Two-node kubeadm install', ...within(median(ours), median(script), 1, 'a plain script') }];
  });
}
