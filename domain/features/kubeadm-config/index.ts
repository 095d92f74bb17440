import { config } from './config.js';
import { configured } from '../../resource/documents.js';
import { z } from '../../resource/zod.js';
import { feature, inKubeadm, type Output } from '../feature.js';
import { checkConfig } from './check.js';

const kubeadm = {
  imageRepository: z
    .string()
    .max(255)
    .regex(/^[a-z0-9][-a-z0-9.]*(:[0-9]+)?(\/[a-z0-9][-a-z0-9._]*)*$/, 'must be like registry.example.com/k8s')
    .optional()
    .describe("A mirror of the control plane's images."),
  config: config.default({}).describe("Merged over kubeadm's configuration, by kind."),
};

export type ConfigSettings = Output<typeof kubeadm>;

/** The settings that kubeadm itself takes. The kubelet's, the control plane's and kube-proxy's features render them. */
export const kubeadmConfig = feature({
  kubeadm,
  change: { imageRepository: 'held', config: 'held' },

  check: (settings: ConfigSettings) =>
    checkConfig(settings).map(({ path, message }) => inKubeadm(message, 'config', ...path.map(String))),

  fixed({ config }: ConfigSettings) {
    const domain = configured(config, 'ClusterConfiguration', 'networking', 'dnsDomain');
    const field = 'spec.kubeadm.config.ClusterConfiguration.networking.dnsDomain';
    return { dnsDomain: { field, value: typeof domain === 'string' ? domain : 'cluster.local' } };
  },
});
