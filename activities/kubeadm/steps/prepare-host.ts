import { initConfig } from '../../../domain/kubeadm/config.js';
import { ownerFileOf, preparedMark } from '../../../domain/kubeadm/install-state.js';
import { PATHS, STATE } from '../../../domain/kubeadm/paths.js';
import { configured, packageRepositoryOf, STABLE_NAME } from '../../../domain/kubeadm/settings.js';
import { isMaster, type MarkedNode, type StepContext } from '../../../domain/kubeadm/step-context.js';
import type { ProxySettings } from '../../../domain/ssh/apt-script.js';
import type { PackageWish } from '../../../domain/ssh/packages.js';
import { sh } from '../../../domain/ssh/shell.js';
import { ensurePackages } from '../../../adapters/os/debian/apt.js';
import type { Host } from '../../../adapters/ssh/host.js';
import { readProxy } from '../inputs.js';
import { runToTheEnd, visit, type Clients } from '../node-access.js';
import { setUpContainerd } from './set-up-containerd.js';
import { writeVirtualIp } from './set-up-virtual-ip.js';

export const KUBERNETES_PACKAGES = ['kubeadm', 'kubelet', 'kubectl'];

/** Brings a host to where kubeadm can run. On a node that has joined, it leaves Kubernetes' own packages alone. */
export async function prepareHost(clients: Clients, site: StepContext, node: MarkedNode): Promise<void> {
  const proxy = (await readProxy(clients.api, site.revision.namespace, site.settings))?.settings;
  await visit(clients, site, node, async ({ host, report, holds }) => {
    const isMember = holds === 'member';
    await host.check(sh`install -d -m 700 ${STATE}`, { what: 'Making a folder' });
    await host.writeFile(PATHS.owner, JSON.stringify(ownerFileOf(site)));
    await setUpKernel(host, configured(site.settings.config, 'KubeletConfiguration', 'failSwapOn') === false);

    const tools = ['ca-certificates', 'curl', 'iptables', 'conntrack'];
    if (!report.system.containerd) tools.push('containerd');
    if (isMaster(node) && site.settings.virtualIP) tools.push('keepalived');
    await installPackages(host, site, proxy, isMember ? [] : KUBERNETES_PACKAGES, tools);
    await linkCniPlugins(host, proxy);

    const { kubeadm = site.settings.version } = isMember ? report.versions : {};
    const images = await checkConfig(host, initConfig(site, node, report.member?.ip ?? report.ip ?? '', kubeadm));
    await setUpContainerd(host, site.settings, images, proxy);
    if (isMaster(node) && !isMember) await pullMissing(host, images);
    if (isMaster(node)) await writeVirtualIp(host, site.settings, report.system, isMember);
    await host.check(pointStableName(site.apiAddress), { what: 'Writing /etc/hosts' });
    await host.writeFile(PATHS.prepared, preparedMark(site.digests.preparation, isMaster(node)));
  });
}

export const KERNEL_FILES = {
  modules: '/etc/modules-load.d/metalflow.conf',
  // Read last, so that it wins over the host's sysctl.conf.
  sysctls: '/etc/sysctl.d/zz-metalflow.conf',
};
const SYSCTLS = ['net.ipv4.ip_forward', 'net.bridge.bridge-nf-call-iptables'];

const SWAP_OFF = sh`if [ "$(wc -l </proc/swaps)" -gt 1 ]; then swapoff -a; systemctl mask swap.target; fi
swap='^[^#[:space:]]+[[:space:]]+[^[:space:]]+[[:space:]]+swap[[:space:]]'
if grep -qsE "$swap" /etc/fstab; then sed -i -E "/$swap/s/^/# /" /etc/fstab; fi`;

async function setUpKernel(host: Host, keepsSwap: boolean): Promise<void> {
  await host.writeFile(KERNEL_FILES.modules, 'overlay\nbr_netfilter\n');
  await host.writeFile(KERNEL_FILES.sysctls, SYSCTLS.map((name) => `${name} = 1\n`).join(''));
  const files = SYSCTLS.map((name) => `/proc/sys/${name.replaceAll('.', '/')}`);
  const script = sh`grep -qw overlay /proc/filesystems || modprobe overlay
[ -d /proc/sys/net/bridge ] || modprobe br_netfilter
for file in ${files}; do [ "$(cat "$file")" = 1 ] || echo 1 >"$file"; done`;
  await host.check(`${script}\n${keepsSwap ? '' : SWAP_OFF}`, { what: 'Setting up the kernel', timeoutMs: 600_000 });
}

export async function installPackages(
  host: Host,
  { settings }: StepContext,
  proxy: ProxySettings | undefined,
  pinned: string[],
  others: string[] = [],
): Promise<void> {
  const { version } = settings;
  const source = pinned.length ? packageRepositoryOf(settings, version) : undefined;
  const wishes: PackageWish[] = [
    ...pinned.map((name) => ({ name, version: `${version}-*`, hold: true })),
    ...others.map((name) => ({ name })),
  ];
  await ensurePackages(host, wishes, { repository: source && { name: 'kubernetes', ...source }, proxy });
}

/** The Kubernetes project's kubelet brings the plugins along. A distribution's may not. */
async function linkCniPlugins(host: Host, proxy: ProxySettings | undefined): Promise<void> {
  if ((await host.run('[ -x /opt/cni/bin/bridge ]')).status === 0) return;
  await ensurePackages(host, [{ name: 'containernetworking-plugins' }], { proxy });
  const script =
    'mkdir -p /opt/cni/bin; for file in /usr/lib/cni/*; do ln -s "$file" /opt/cni/bin/ 2>/dev/null || :; done';
  await host.check(script, { what: 'Linking the CNI plugins' });
}

/** Stores the configuration if kubeadm accepts it, and gives the images that it calls for. */
export async function checkConfig(host: Host, config: string): Promise<string[]> {
  await host.writeFile(PATHS.config, config, { mode: 0o600 });
  const images = await host.check(
    sh`kubeadm config validate --config ${PATHS.config} >&2; kubeadm config images list --config ${PATHS.config}`,
    { what: "kubeadm's check of spec.kubeadm.config", reason: 'KubeadmConfigInvalid', remedy: 'stall' },
  );
  return images.split('\n').filter(Boolean);
}

async function pullMissing(host: Host, images: string[]): Promise<void> {
  const present = (await host.check('ctr --namespace k8s.io images list --quiet', { what: 'Listing images' })).split(
    '\n',
  );
  if (images.every((image) => present.includes(image))) return;
  const script = [sh`kubeadm config images pull --config ${PATHS.config}`];
  await runToTheEnd(host, { what: 'Pulling images', reason: 'ImagePullFailed', script });
}

/** With no address, removes the name. cloud-init may write /etc/hosts anew from its template at each boot. */
export function pointStableName(address: string | undefined): string {
  return sh`line=${address ? `${address} ${STABLE_NAME}` : ''}
for file in /etc/hosts /etc/cloud/templates/hosts.debian.tmpl; do
  [ -f "$file" ] && [ "$(grep -F ${STABLE_NAME} "$file")" != "$line" ] || continue
  rest=$(grep -vF ${STABLE_NAME} "$file" || :)
  if [ "$line" ]; then printf '%s\n%s\n' "$rest" "$line"; else printf '%s\n' "$rest"; fi >"$file"
done`;
}
