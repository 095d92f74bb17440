import { PrivateRegistry, S3Server } from '../support/private-servers.js';
import { startProxy } from '../support/proxy.js';
import { configMap, kubeadmSpec, secret } from './objects.js';

const json = JSON.stringify;
const GREETING = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'greeting' },
  data: { word: '{{ .Values.word }}' },
};
const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  rules: [{ level: 'Metadata', verbs: ['delete'] }],
};
/** Debian 12's. */
const CONTAINERD_VERSION = '1.6.20';

function deployment(name, image) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name, image }] } };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name },
    spec: { selector: { matchLabels: labels }, template },
  };
}

/** A spec with every feature of the last release that can run in the lab, and the servers and objects that it needs. */
export class EveryFeature {
  async start(site) {
    const { gateway } = site.lab.segment;
    const registry = (this.registry = await new PrivateRegistry().start(gateway));
    const s3 = (this.s3 = await new S3Server().start());
    this.proxy = await startProxy(gateway, 'site:proxy-password');
    this.ageKey = s3.newAgeKey();
    await registry.pushImage(site.lab, 'toolbox', 'team/web');
    const { chart } = await registry.pushChart('greeting', '1.0.0', { 'templates/greeting.yaml': json(GREETING) });

    this.objects = [
      secret('registry', registry.login),
      secret('s3', s3.login),
      secret('proxy', { HTTP_PROXY: this.proxy.url, HTTPS_PROXY: this.proxy.url, NO_PROXY: gateway }),
      secret('values', { 'values.yaml': 'word: hello' }),
      secret('tokens', { 'tokens.csv': 'a-token-for-the-test,robot,1\n' }),
      configMap('audit', { 'policy.yaml': json(AUDIT_POLICY) }),
      configMap('patches', {
        'kubeletconfiguration.json': json({ containerLogMaxFiles: 3 }),
        'kube-scheduler.json': json({ metadata: { labels: { patched: 'yes' } } }),
      }),
      configMap('web', { 'web.yaml': json(deployment('web', `${registry.host}/team/web:1`)) }),
    ];

    const kubeadm = kubeadmSpec(site, '1.33.4');
    const { config } = kubeadm;
    config.ClusterConfiguration.apiServer.certSANs = ['api.example'];
    config.ClusterConfiguration.apiServer.extraArgs.push(
      { name: 'audit-policy-file', value: '{files}/audit/policy.yaml' },
      { name: 'audit-log-path', value: '/var/log/kubernetes/audit.log' },
      { name: 'token-auth-file', value: '{files}/tokens/tokens.csv' },
    );
    config.KubeletConfiguration.failSwapOn = false;
    for (const kind of ['InitConfiguration', 'JoinConfiguration']) {
      const nodeRegistration = { kubeletExtraArgs: [{ name: 'v', value: '1' }] };
      config[kind] = { patches: { directory: '{files}/patches' }, nodeRegistration };
    }
    this.spec = {
      kubeadm: {
        ...kubeadm,
        virtualIP: { address: site.lab.segment.spareAddress() },
        proxy: { secretName: 'proxy' },
        registries: {
          [registry.host]: { secretName: 'registry' },
          'images.example': { mirrors: [`https://${registry.host}/team`] },
        },
        files: { audit: { configMap: 'audit' }, patches: { configMap: 'patches' }, tokens: { secretName: 'tokens' } },
        encryptSecrets: true,
        containerd: { version: CONTAINERD_VERSION },
        manifests: ['web'],
        charts: { greeting: { chart, version: '1.0.0', secretName: 'registry', valuesSecretName: 'values' } },
        backup: { ...kubeadm.backup, s3: { url: s3.url(), secretName: 's3' }, encryptTo: [this.ageKey.recipient] },
      },
      os: { patchLevel: 'first', reboot: 'Never' },
      health: { interval: '30s', workloads: ['default/deployment/web'] },
      maintenance: { windows: [{ start: '00:00', duration: '24h' }] },
    };
  }

  async stop() {
    await Promise.all([this.registry, this.s3, this.proxy].map((server) => server?.stop()));
  }
}
