import { API_PORT } from '../../domain/kubeadm/settings.js';
import { versionIn } from '../../domain/kubeadm/version.js';
import { proxyEnvironment } from '../../domain/network/proxy.js';
import { sh } from '../../domain/ssh/shell.js';
import { KUBEADM, type Commands } from './commands.js';
import type { NodeTools } from './kubeadm-host.js';
import { parseHealth } from './parse-health.js';
import { parseReport } from './parse-report.js';

export function nodeToolsOn(commands: Commands): NodeTools {
  const { host } = commands;
  return {
    awaitCommand: async () => void (await host.awaitDetached(KUBEADM)),
    async report(address, mac) {
      const from = Date.now();
      const output = await host.check(commands.script('report', address), { what: 'Looking at the host' });
      const report = parseReport(output, { from, to: Date.now(), mac });
      if (!report.member) report.system.refusesTunnels = await host.refusesTunnel('127.0.0.1', API_PORT);
      return report;
    },
    health: async () =>
      parseHealth(await host.check(commands.script('health'), { what: "Looking at the node's health" })),
    async kubeProxyHealth(address) {
      const { status, stdout, stderr } = await host.run(
        sh`date +%s; curl --fail --silent --show-error --noproxy '*' --max-time 3 ${`http://${address}/livez`}`,
      );
      return { now: parseInt(stdout), complaint: status === 0 ? undefined : host.redact(stderr.trim()) };
    },
    async setUpKernel(sysctls, keepsSwap) {
      const files = sysctls.map((name) => `/proc/sys/${name.replaceAll('.', '/')}`);
      await host.check(commands.script('set-up-kernel', keepsSwap, ...files), {
        what: 'Setting up the kernel',
        timeoutMs: 600_000,
      });
    },
    containerdVersion: async () => versionIn(await host.check('containerd --version', { what: 'Asking containerd' })),
    containerdConfig: () => host.check('containerd config dump', { what: 'Asking containerd' }),
    async linkCniPlugins() {
      const script =
        'mkdir -p /opt/cni/bin; for file in /usr/lib/cni/*; do ln -s "$file" /opt/cni/bin/ 2>/dev/null || :; done';
      await host.check(script, { what: 'Linking the CNI plugins' });
    },
    async pointStableName(address = '') {
      await host.check(commands.line(sh`point_stable_name ${address}`), { what: 'Writing /etc/hosts' });
    },
    async addRoutes(script) {
      const what = 'Adding the pod routes, which needs all nodes on one layer-2 segment,';
      await host.check(script, { what, reason: 'RoutingFailed' });
    },
    async fetch(url, { reason, proxy }) {
      const script = sh`curl --fail --silent --show-error --location --max-time 60 --max-filesize 1000000 ${url}`;
      const result = await host.run(script, { env: proxyEnvironment(proxy) });
      if (result.status !== 0) throw host.failure({ what: `Fetching ${url}`, reason }, result);
      return result.bytes;
    },
  };
}
