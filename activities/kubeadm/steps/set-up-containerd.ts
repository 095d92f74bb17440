import { configureContainerd, CONTAINERD_CONFIG } from '../../../domain/kubeadm/containerd.js';
import { containerdFault } from '../../../domain/kubeadm/host-checks.js';
import { PATHS, STATE, UNITS } from '../../../domain/kubeadm/paths.js';
import type { Settings } from '../../../domain/kubeadm/settings.js';
import { versionIn } from '../../../domain/kubeadm/version.js';
import { digestOf } from '../../../domain/resource/names.js';
import type { ProxySettings } from '../../../domain/ssh/apt-script.js';
import { sh } from '../../../domain/ssh/shell.js';
import { labelled, type Host } from '../../../adapters/ssh/host.js';

export const PROXY_DROP_IN = `${UNITS}/containerd.service.d/metalflow-proxy.conf`;
const STARTED_WITH = `${STATE}/containerd`;

/** A restart of containerd leaves its containers running. */
export async function setUpContainerd(
  host: Host,
  settings: Settings,
  images: string[],
  proxy: ProxySettings | undefined,
): Promise<void> {
  const version = versionIn(await host.check('containerd --version', { what: 'Asking containerd' }));
  const fault = version && containerdFault(version, settings.version);
  if (fault) throw host.problem('stall', 'HostUnfit', `${fault}.`);

  const before = (await host.readFile(CONTAINERD_CONFIG))?.toString() ?? '';
  const sandbox = images.find((image) => image.includes('/pause:')) ?? '';
  const after = await labelled(
    host.label,
    Promise.resolve().then(() => configureContainerd(before, sandbox)),
  );
  if (after) {
    // Comments do not survive the merge.
    const original = `${CONTAINERD_CONFIG}.before-metalflow`;
    const keep = sh`[ ! -e ${CONTAINERD_CONFIG} ] || [ -e ${original} ] || cp -p ${CONTAINERD_CONFIG} ${original}`;
    await host.check(keep, { what: "Copying containerd's configuration" });
    await host.writeFile(CONTAINERD_CONFIG, after);
  }

  if (proxy) {
    const direct = [proxy.NO_PROXY, 'localhost', '127.0.0.1', settings.podSubnet, settings.serviceSubnet];
    const variables = Object.entries({ ...proxy, NO_PROXY: direct.filter(Boolean).join(',') });
    // A unit's own variables are there for every user to read.
    await host.writeFile(PATHS.proxy, variables.map(([name, value]) => `${name}='${value}'\n`).join(''), {
      mode: 0o600,
    });
    await host.writeFile(PROXY_DROP_IN, `[Service]\nEnvironmentFile=${PATHS.proxy}\n`);
  } else await host.check(sh`rm -f ${PROXY_DROP_IN} ${PATHS.proxy}`, { what: 'Removing the proxy' });

  // Noted after the restart, so that an attempt that dies before it is made up for.
  const digest = digestOf([after ?? before, proxy]);
  const script = sh`systemctl is-enabled --quiet containerd || systemctl enable containerd
if [ "$(cat ${STARTED_WITH} 2>/dev/null)" != ${digest} ] || ! systemctl is-active --quiet containerd; then
  systemctl daemon-reload; systemctl restart containerd; echo ${digest} >${STARTED_WITH}
fi`;
  await host.check(script, { what: 'Starting containerd' });
}
