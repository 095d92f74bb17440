import { CONTAINERD_CONFIG } from '../../features/containerd/config-file.js';
import { usesSystemdCgroups } from '../../features/kubeadm-config/config.js';
import type { Settings } from '../../features/pools.js';
import { listSome } from '../../resource/text.js';
import { SUDO_LACKS_HOST_NAME } from '../../ssh/preflight.js';
import type { System } from '../state/observed.js';

const WARNINGS = {
  sudoLacksHostName: SUDO_LACKS_HOST_NAME,
  lostSystemdCgroup: `\`containerd config dump\` no longer shows SystemdCgroup = true, so pods will fail once containerd restarts. Put it back in ${CONTAINERD_CONFIG}, and check the files that it imports.`,
};

/** What stands in nobody's way yet, but needs a person. */
export function warningsOf(nodes: { name: string; system?: System }[], settings: Settings): string[] {
  return Object.entries(WARNINGS).flatMap(([sign, words]) => {
    if (sign === 'lostSystemdCgroup' && !usesSystemdCgroups(settings)) return [];
    const names = nodes.filter(({ system }) => system?.[sign as keyof typeof WARNINGS]).map(({ name }) => name);
    return names.length ? [`${listSome(names)}: ${words}`] : [];
  });
}
