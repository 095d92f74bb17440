// Times install.sh from blank lab hosts to Ready nodes and DNS. Usage, after `npm run build`: node main.js [HOSTS]
import { KubernetesLab } from '../../dist/lab/hosts/kubernetes-lab.js';
import { Lab } from '../../dist/lab/hosts/lab.js';
import { prepareLab } from '../../dist/lab/hosts/prepare.js';
import { currentSandbox, runInSandbox } from '../../dist/lab/sandbox/index.js';
import { installWithScript } from './install.js';

if (currentSandbox()) {
  const lab = await Lab.start();
  const site = await KubernetesLab.start(lab);
  const hosts = await site.startNodes(Number(process.argv[2] ?? 2));
  const start = performance.now();
  const output = await installWithScript(site, hosts);
  const seconds = (performance.now() - start) / 1000;
  console.log(output.slice(output.lastIndexOf('NAME ')));
  console.log(`A plain script installed ${hosts.length} nodes in ${seconds.toFixed(1)} s.`);
  await lab.stop();
} else {
  await prepareLab({ kubernetes: true });
  process.exitCode = await runInSandbox(process.argv);
}
