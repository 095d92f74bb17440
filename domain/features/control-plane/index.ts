import { file, type NodeItem } from '../../node/items.js';
import { manifestPath, STATIC_PODS } from '../../node/paths.js';
import { leavesOf, without } from '../../resource/documents.js';
import { feature } from '../feature.js';
import { filesNamedBy, patchesOf } from '../files/references.js';
import { fullConfigOf, SETTINGS_OF_PODS, type ControlPlaneSettings } from './full-config.js';
import { settingsInManifest } from './manifests.js';

/** No static pod is made from these keys of the ClusterConfiguration. */
const NOT_IN_PODS = ['dns', 'proxy', 'certificateValidityPeriod', 'caCertificateValidityPeriod'];

/** kubeadm renders the manifests on the host. This feature says what they are made from, and how they compare. */
export const controlPlane = feature({
  change: {},

  render(settings: ControlPlaneSettings, { isMaster, isMember, kubeadmFiles }): NodeItem[] {
    if (!isMaster || !isMember) return [];
    const { ClusterConfiguration: cluster } = fullConfigOf(settings);
    const sections = Object.values(SETTINGS_OF_PODS).map(([key = '']) => key);
    const patches = patchesOf(settings);
    const shared = [
      leavesOf(without(cluster, ...sections, ...NOT_IN_PODS)),
      settings.imageRepository,
      patches,
      filesNamedBy(patches, settings.fileHashes),
    ];
    return STATIC_PODS.map((pod) => {
      const [section = ''] = SETTINGS_OF_PODS[pod as keyof typeof SETTINGS_OF_PODS];
      return file(manifestPath(pod), kubeadmFiles?.[manifestPath(pod)], {
        component: 'controlPlane',
        readBy: [pod],
        subject: pod,
        settingsIn: settingsInManifest,
        secrets: /^env\./,
        mode: 0o600,
        madeFrom: [shared, leavesOf(cluster?.[section])],
      });
    });
  },

  madeFrom: (settings: ControlPlaneSettings) => ({
    controlPlane: {
      ClusterConfiguration: settings.config.ClusterConfiguration,
      imageRepository: settings.imageRepository,
      ...patchesOf(settings),
    },
  }),
});
