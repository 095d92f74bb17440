import { API_PORT } from '../../domain/features/api-endpoint/endpoint.js';
import { dumpArgumentsOf } from '../../domain/features/containerd/versions.js';
import type { Reach } from '../../domain/kubeadm/network/pod-traffic.js';
import { proxyEnvironment } from '../../domain/network/proxy.js';
import { fileOfSysctl, MODULE_LOADED } from '../../domain/node/items.js';
import { PKI } from '../../domain/node/paths.js';
import { versionIn } from '../../domain/node/version.js';
import { sh } from '../../domain/ssh/shell.js';
import { KUBEADM, parseFields, type Commands } from './commands.js';
import type { NodeTools } from './kubeadm-host.js';
import { parseHealth } from './parse-health.js';
import { argumentsFor, parseObserved } from './parse-observed.js';
import { parseIdentification, parseReport } from './parse-report.js';
import { findRegistry, tryLogin } from './try-login.js';
import { tryProxy } from './try-proxy.js';

const LOOKING = { what: 'Looking at the host' };

export function nodeToolsOn(commands: Commands): NodeTools {
  const { host } = commands;
  const containerdVersion = async (): Promise<string | undefined> =>
    versionIn(await host.check('containerd --version', { what: 'Asking containerd' }));
  return {
    async report(address, mac, awaitsCommand = false) {
      let from = Date.now();
      let output = await commands.look(commands.script('report', address, awaitsCommand), LOOKING);
      if (output.trim() === 'await') {
        await host.awaitDetached(KUBEADM);
        from = Date.now();
        output = await commands.look(commands.script('report', address, false), LOOKING);
      }
      const report = parseReport(output, { from, to: Date.now(), mac });
      if (!report.member) report.system.refusesTunnels = await host.refusesTunnel('127.0.0.1', API_PORT);
      report.system.sudoLacksHostName = host.sudoLacksHostName;
      return report;
    },
    identify: async () =>
      parseIdentification(parseFields(await host.check(commands.line('set +e; identify 2>/dev/null'), LOOKING))),
    async health() {
      const from = Math.floor(Date.now() / 1000);
      const health = parseHealth(
        await commands.look(commands.script('health'), { what: "Looking at the node's health" }),
      );
      // The host has read its clock at some moment of the call.
      return { ...health, clockSkewSeconds: health.now - Math.min(Math.max(health.now, from), Date.now() / 1000) };
    },
    async kubeProxyHealth(address) {
      const { status, stdout, stderr } = await host.run(
        sh`date +%s; curl --fail --silent --show-error --noproxy '*' --max-time 3 ${`http://${address}/livez`}`,
      );
      return { now: parseInt(stdout), complaint: status === 0 ? undefined : host.redact(stderr.trim()) };
    },
    observe: async (query) =>
      parseObserved(await commands.look(commands.script('observe', 'contents', ...argumentsFor(query)), LOOKING)),
    fingerprint: async (query) =>
      (await commands.look(commands.script('observe', 'fingerprint', ...argumentsFor(query)), LOOKING)).trim(),
    async setKernel(items) {
      const actions = items.flatMap(({ kind, name, value }) =>
        kind === 'module'
          ? [value === MODULE_LOADED ? 'load' : 'unload', name, '-']
          : ['write', fileOfSysctl(name), value],
      );
      await host.check(commands.script('set-kernel', ...actions), { what: 'Setting up the kernel' });
    },
    async updateBootLoader() {
      await host.check(commands.line('update_boot_loader'), { what: "Updating the boot loader's configuration" });
    },
    async turnSwapOff() {
      await host.check(commands.script('turn-swap-off'), { what: 'Turning swap off', timeoutMs: 600_000 });
    },
    containerdVersion,
    async containerdConfig() {
      const words = dumpArgumentsOf((await containerdVersion()) ?? '0.0.0');
      return host.check(`containerd ${words.join(' ')}`, { what: 'Asking containerd' });
    },
    async criError() {
      const plugins = await host.check('ctr plugins list --detailed id==cri', { what: 'Asking containerd' });
      return /^\s*Message:\s*(.+)/m.exec(plugins)?.[1];
    },
    replaceShims: () => commands.runToTheEnd({ what: 'Restarting the pods' }, commands.script('replace-shims')),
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
    async listenInPod(container) {
      await host.check(commands.script('probe', 'listen', container), { what: 'Listening in a pod' });
    },
    async dialFromPod(container, addresses) {
      const script = commands.script('probe', 'dial', container, ...addresses);
      const fields = parseFields(await host.check(script, { what: 'Dialling from a pod' }));
      const reach = (name: string): Reach => (fields.get(name)?.trim() ?? 'silent') as Reach;
      return {
        pods: Object.fromEntries(addresses.map((address) => [address, reach(`pod:${address}`)])),
        service: reach('service'),
        dns: Boolean(fields.get('dns')),
      };
    },
    tryLogin: (origin, login, proxy) => tryLogin(host, origin, login, proxy),
    tryProxy: (proxy, origin) => tryProxy(host, proxy, origin),
    findRegistry: (url, tls, proxy) => findRegistry(host, url, tls, proxy),
    async reachesApi(url, ca) {
      const trusted = ca ? sh`printf %s ${ca}` : sh`cat ${`${PKI}/ca.crt`}`;
      const ask = sh`curl --silent --noproxy '*' --max-time 10 --output /dev/null --cacert /dev/stdin ${`${url}/livez`}`;
      return (await host.run(`${trusted} | ${ask}`)).status === 0;
    },
    createOnce(path, text) {
      host.conceal(text);
      return host.check(commands.script('create-once', path, text), { what: `Writing ${path}` });
    },
    async fetch(url, { reason, proxy }) {
      const script = sh`curl --fail --silent --show-error --location --max-time 60 --max-filesize 1000000 ${url}`;
      const result = await host.run(script, { env: proxyEnvironment(proxy) });
      if (result.status !== 0) throw host.failure({ what: `Fetching ${url}`, reason }, result);
      return result.bytes;
    },
  };
}
