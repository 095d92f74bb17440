import type { System } from '../../../domain/kubeadm/facts.js';
import { virtualDevice } from '../../../domain/kubeadm/host-checks.js';
import { KEEPALIVED_UNIT, keepalivedFiles } from '../../../domain/kubeadm/keepalived.js';
import type { Settings } from '../../../domain/kubeadm/settings.js';
import { sh } from '../../../domain/ssh/shell.js';
import type { Host } from '../../../adapters/ssh/host.js';
import { hostChanged } from '../node-access.js';

/** keepalived takes the address only while the host's own API server is alive. */
export const START_VIRTUAL_IP = sh`systemctl daemon-reload; systemctl enable --now ${KEEPALIVED_UNIT}`;

/** On a new master, the init or the join starts it. */
export async function writeVirtualIp(
  host: Host,
  { virtualIP }: Settings,
  system: System,
  start: boolean,
): Promise<void> {
  if (!virtualIP) return;
  const device = virtualDevice(system.addresses, virtualIP);
  if (!device) throw hostChanged(host);
  let changed = false;
  for (const [path, text] of Object.entries(keepalivedFiles(virtualIP, device))) {
    changed = (await host.writeFile(path, text)) || changed;
  }
  if (!start) return;
  const restart = changed ? sh`systemctl try-restart ${KEEPALIVED_UNIT} 2>/dev/null || :` : '';
  await host.check(`${restart}\n${START_VIRTUAL_IP}`, { what: 'Starting keepalived' });
}
