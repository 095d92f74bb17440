import { nodeList } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { PrivateRegistry } from '../support/private-servers.js';
import { kubectl } from './hosts.js';
import { provisioning, secret } from './objects.js';
import { asManifests, StateFolder } from './state-folder.js';

const CHART = {
  'templates/greeting.yaml': `
apiVersion: v1
kind: ConfigMap
metadata: { name: greeting }
data:
  word: {{ .Values.word }}
`,
};

describeWithKubernetesLab('the package, installed outside the checkout', () => {
  const site = useKubernetesLab();
  let registry, chart;
  beforeAll(async () => {
    registry = await new PrivateRegistry().start();
    ({ chart } = await registry.pushChart('greeting', '1.0.0', CHART));
  });
  afterAll(() => registry?.stop());

  test.concurrent.each(['packed', 'git'])(
    'builds a cluster with a chart: %s',
    async (source) => {
      const m = new StateFolder();
      const metalflow = m.installedFrom(source);
      const cp = await site().startNode();
      const greeting = { chart, version: '1.0.0', namespace: 'hello', secretName: 'charts', values: { word: source } };
      const spec = { masters: nodeList({ cp }), kubeadm: { ...site().kubeadm(), charts: { greeting } } };
      const manifests = [
        secret('ssh-key-secret', { id_rsa: site().lab.privateKey }),
        secret('charts', registry.login),
        provisioning('edge', spec),
      ];
      try {
        await m.up(metalflow, []);
        await metalflow(['apply', '-f', '-', '--wait', '--timeout', '10m'], asManifests(manifests));
        expect(await kubectl(cp, '-n hello get configmap greeting -o jsonpath={.data.word}')).toBe(source);
      } finally {
        await Promise.all([m.down(metalflow), cp.kill()]);
      }
    },
    15 * 60_000,
  );
});
