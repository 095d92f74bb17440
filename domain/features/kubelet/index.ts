import { file, type FileItem, type NodeItem } from '../../node/items.js';
import { KUBELET_CONFIG, UNITS } from '../../node/paths.js';
import { leavesOf, type Document } from '../../resource/documents.js';
import { parseGoYaml } from '../control-plane/manifests.js';
import { feature } from '../feature.js';
import { filesOf, patchesOf, type WithFiles } from '../files/references.js';
import { keepsSwap, type WithConfig } from '../kubeadm-config/config.js';
import { renderFlags } from './flags.js';

// A low number, so that the user's own drop-ins win.
const SWAP_DROP_IN = `${UNITS}/kubelet.service.d/10-metalflow-swap.conf`;

/** kubeadm leaves these out of the file. To write one out as its default changes nothing. */
const DEFAULTS = { maxPods: 110, cpuManagerPolicy: 'none', memoryManagerPolicy: 'None' };

function kubeletSettingsIn(text: string): Document {
  // /var/run is a link to /run. An upgrade writes the socket as the node was first given it, which may be either.
  const settings = parseGoYaml(text.replaceAll('unix:///var/run/', 'unix:///run/'));
  return { ...DEFAULTS, ...Object.fromEntries(leavesOf(settings)) };
}

/** The CPU and memory managers keep their assignments on disk, and refuse a file that other settings have made. */
function stateFilesOf({ config: { KubeletConfiguration: kubelet = {} } }: WithConfig): FileItem['invalidates'] {
  const anyOf = (...names: string[]): RegExp => new RegExp(`(^|\\.)(${names.join('|')})(\\.|$)`);
  const reserved = (resource: string): string => `(kube|system)Reserved\\.${resource}`;
  const ofCpus = ['cpuManagerPolicyOptions', 'reservedSystemCPUs', reserved('cpu')];
  return [
    {
      settings: anyOf('cpuManagerPolicy', ...(kubelet.cpuManagerPolicy === 'static' ? ofCpus : [])),
      path: '/var/lib/kubelet/cpu_manager_state',
    },
    {
      settings: anyOf('memoryManagerPolicy', ...(kubelet.memoryManagerPolicy === 'Static' ? ['reservedMemory'] : [])),
      path: '/var/lib/kubelet/memory_manager_state',
    },
  ];
}

function renderSwap(settings: WithConfig): NodeItem[] {
  if (keepsSwap(settings)) return [file(SWAP_DROP_IN, null)];
  return [
    { kind: 'swapOff', component: 'host', repair: 'gated' },
    // Services such as zramswap turn swap on at boot, whatever /etc/fstab says.
    file(SWAP_DROP_IN, '[Unit]\nAfter=zramswap.service\n\n[Service]\nExecStartPre=-/sbin/swapoff -a\n'),
  ];
}

const ownSettingsOf = (settings: WithConfig): object => ({
  KubeletConfiguration: settings.config.KubeletConfiguration,
  ...patchesOf(settings),
});

export const kubelet = feature({
  change: {},

  render(settings: WithFiles, node): NodeItem[] {
    if (!node.isMember) return renderSwap(settings);
    const config = file(KUBELET_CONFIG, node.kubeadmFiles?.[KUBELET_CONFIG], {
      component: 'kubelet',
      readBy: ['kubelet'],
      subject: 'kubelet',
      settingsIn: kubeletSettingsIn,
      secrets: /staticPodURLHeader/,
      invalidates: stateFilesOf(settings),
      madeFrom: Object.fromEntries(leavesOf({ ...ownSettingsOf(settings), files: filesOf('kubelet', settings) })),
    });
    return [...renderSwap(settings), config, ...renderFlags(node)];
  },

  madeFrom: (settings: WithFiles) => ({
    host: { KubeletConfiguration: { failSwapOn: keepsSwap(settings) ? false : undefined } },
    kubelet: ownSettingsOf(settings),
  }),
});
