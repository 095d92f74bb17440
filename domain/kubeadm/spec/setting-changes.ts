import { changedPaths, leavesOf } from '../state/accepted.js';
import { filesNamedBy } from '../files.js';
import { SETTINGS_OF_PODS } from '../full-config.js';
import { COMPONENTS, type Component } from '../gate/node-health.js';
import { configured, type Settings } from '../settings.js';
import { settingsByComponent } from '../state/hashes.js';

export interface SettingChange {
  /** Its path within `spec.kubeadm`, or within `spec.kubeadm.config`. */
  setting: string;
  from?: unknown;
  to?: unknown;
  restarts: string[];
}

function podsConcerned(setting: string, { config, fileHashes }: Settings): string[] {
  const [first, second] = setting.split('.');
  if (first === 'encryptSecrets') return ['kube-apiserver'];
  const concerns = (keys: string[]): boolean =>
    first === 'files'
      ? setting.slice('files.'.length) in filesNamedBy(configured(config.ClusterConfiguration, ...keys), fileHashes)
      : keys[0] === second;
  return Object.entries(SETTINGS_OF_PODS).flatMap(([pod, keys]) => (concerns(keys) ? pod : []));
}

function restartedBy(component: Component, setting: string, sides: Settings[]): string[] {
  const [first = ''] = setting.split('.');
  if (component === 'controlPlane') {
    const pods = [...new Set(sides.flatMap((side) => podsConcerned(setting, side)))];
    return pods.length ? pods : ['the control plane'];
  }
  if (component !== 'host') return [component === 'kubelet' ? 'each kubelet' : 'kube-proxy'];
  return first === 'virtualIP' ? ['keepalived'] : ['imageRepository', 'logins'].includes(first) ? ['containerd'] : [];
}

/** Each setting of a running cluster that an edit changes, with what that restarts. */
export function settingChanges(before: Settings, after: Settings): SettingChange[] {
  const changes = new Map<string, SettingChange>();
  if (before.version !== after.version) {
    const restarts = ['the control plane', 'each kubelet', 'kube-proxy'];
    changes.set('version', { setting: 'version', from: before.version, to: after.version, restarts });
  }
  const ofNodes = [
    {
      setting: 'containerd.version',
      from: before.containerd?.version,
      to: after.containerd?.version,
      restarts: ['every pod'],
    },
    { setting: 'os.patchLevel', from: before.patchLevel, to: after.patchLevel, restarts: ['nodes that have updates'] },
  ];
  for (const change of ofNodes.filter(({ from, to }) => from !== to))
    changes.set(change.setting, change.to === undefined ? { ...change, restarts: [] } : change);
  for (const component of COMPONENTS) {
    const [old, next] = [settingsByComponent(before)[component], settingsByComponent(after)[component]];
    for (const setting of changedPaths(old, next)) {
      const [from, to] = [old, next].map((values) => new Map(leavesOf(values)).get(setting));
      const restarts = [...(changes.get(setting)?.restarts ?? []), ...restartedBy(component, setting, [before, after])];
      changes.set(setting, { setting, from, to, restarts });
    }
  }
  return [...changes.values()];
}
