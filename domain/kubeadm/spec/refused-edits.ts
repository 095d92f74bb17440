import type { Obstacle } from '../../resource/problem.js';
import type { FixedSettings } from '../../provisioning/kubeadm-schema.js';
import { isOlder, minorOf, newest, oldest } from '../../node/version.js';

export function refusal(reason: string, message: string): Obstacle {
  return { remedy: 'stall', reason, message };
}

const FIELD_NAMES: Record<keyof FixedSettings, string> = {
  podSubnet: 'spec.PodSubnet',
  serviceSubnet: 'spec.kubeadm.serviceSubnet',
  network: 'spec.kubeadm.network',
  controlPlaneEndpoint: 'spec.kubeadm.controlPlaneEndpoint',
  virtualIP: 'spec.kubeadm.virtualIP.address',
  dnsDomain: 'spec.kubeadm.config.ClusterConfiguration.networking.dnsDomain',
};

export function refuseNewFixedSettings(built: FixedSettings, wanted: FixedSettings): Obstacle | undefined {
  const changes = (Object.keys(FIELD_NAMES) as (keyof FixedSettings)[])
    // A cluster may gain a virtual IP, since its nodes know the API by name.
    .filter((key) => built[key] !== wanted[key] && !(key === 'virtualIP' && !built.virtualIP))
    .map((key) => `${FIELD_NAMES[key]} cannot change from ${built[key] ?? 'none'} to ${wanted[key] ?? 'none'}`);
  if (changes.length === 0) return undefined;
  return refusal('ChangeRefused', `${changes.join('; ')} in a running cluster. Undo the edit, or build a new cluster.`);
}

/** A cluster's cgroup driver is that of its running pods. */
export function refuseNewCgroupDriver(isSystemd: boolean, wantsSystemd: boolean): Obstacle | undefined {
  if (isSystemd === wantsSystemd) return undefined;
  return refusal(
    'ChangeRefused',
    'spec.kubeadm.config.KubeletConfiguration.cgroupDriver cannot change in a running cluster. Undo the edit.',
  );
}

export function refuseVersion(running: string[], wanted: string): Obstacle | undefined {
  const [low, high] = [oldest(running), newest(running)];
  if (!low || !high) return undefined;
  if (isOlder(wanted, high)) {
    return refusal(
      'DowngradeRefused',
      `Kubernetes cannot go back from ${high} to ${wanted}. Set spec.kubeadm.version to ${high} or later.`,
    );
  }
  if (minorOf(wanted) <= minorOf(low) + 1) return undefined;
  return refusal(
    'VersionSkipped',
    `Kubernetes moves one minor version at a time, and a node runs ${low}. ` +
      `Set spec.kubeadm.version to a release of 1.${minorOf(low) + 1}, and wait for Ready before going on to ${wanted}.`,
  );
}

interface Place {
  name: string;
  controlPlane: boolean;
}

export function refuseNewPlace(joined: Place, wanted: Place): Obstacle | undefined {
  const wayOut = `Undo the edit, or remove ${joined.name} from the spec, wait for Ready, and add the host again.`;
  if (joined.name !== wanted.name) {
    return refusal('RenameRefused', `The node ${joined.name} cannot be renamed ${wanted.name}. ${wayOut}`);
  }
  if (joined.controlPlane === wanted.controlPlane) return undefined;
  const change = wanted.controlPlane ? 'become a master' : 'stop being a master';
  return refusal('RoleChangeRefused', `The node ${joined.name} cannot ${change} in place. ${wayOut}`);
}

export function lastMasterRefusal(dropped: string[]): Obstacle {
  return refusal(
    'LastMasterRefused',
    `This edit drops every master that holds the cluster's data (${dropped.join(', ')}). ` +
      'Keep one until the new masters are Ready. To end the cluster, delete the Provisioning.',
  );
}
