import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { runScript } from '../../bench/kubeadm/plain-script.js';
import { eventually } from '../support/eventually.js';
import { useInstallation } from '../support/installation.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';

// Stands in for KUD's installer: it reports what the real one would find, and connects to nothing.
const INSTALLER = `#!/bin/sh
set -e
printf 'argument: %s\\n' "$@"
echo "key: $(stat -L -c %a /root/.ssh/id_rsa) $(cat /root/.ssh/id_rsa)"
echo "setting: $KUD_ADDONS"
echo "network: $(hostname)"
cat "/opt/kud/multi-cluster/$2/hosts.ini"
echo artifact >"/opt/kud/multi-cluster/$2/written-by-installer"
if [ "$2" = broken ]; then echo 'fatal: the playbook failed'; exit 3; fi
`;
const CREATE_SECRET = 'kubectl create secret generic ssh-key-secret --from-literal=id_rsa=not-a-key';

describeWithKubernetesLab('the KUD Job under a real kubelet', () => {
  const site = useKubernetesLab();
  // Only its Temporal is used. The management cluster is a real one, on a lab host.
  const m = useInstallation({ worker: false, crds: [], without: ['controllers'] });
  let node, env;

  beforeAll(async () => {
    node = await site().startNode({ name: 'management' });
    await runScript('install.sh', site(), [node]);
    env = { KUBECONFIG: join(m.stack.folder, 'management.conf') };
    await writeFile(env.KUBECONFIG, await node.readFile('/etc/kubernetes/admin.conf'));
    await node.run('kubectl apply --server-side -f -', { input: (await m.cli(['crds'])).stdout });
    await node.run('kubectl wait --for=condition=Established crd --all');
    await node.run('kubectl create configmap kud-installer --from-literal=KUD_ADDONS=multus');

    const image = await site().addImage('kud', { files: { '/kud/installer': INSTALLER }, workingDir: '/kud' });
    await m.startWorker(['--kud-image', image], env);
  }, 900_000);

  const metalflow = (args, input = '') => m.cli(args, { env, input });

  function provisioning(name, fields = {}) {
    const spec = { masters: [{ 'cp-1': { address: site().lab.segment.spareAddress() } }], ...fields };
    return JSON.stringify({ apiVersion: 'bpa.akraino.org/v1alpha1', kind: 'Provisioning', metadata: { name }, spec });
  }

  test('waits for its Secret, and then gets its arguments, key, settings and inventory', async () => {
    const manifest = provisioning('edge', { PodSubnet: '10.42.0.0/16', KUDPlugins: ['emco', 'onap'] });
    expect(await metalflow(['apply', '-f', '-'], manifest)).toMatchObject({ code: 0 });
    await eventually(async () => expect((await metalflow(['status', 'edge'])).stdout).toContain('ssh-key-secret'), {
      intervalMs: 2000,
      timeoutMs: 300_000,
    });

    await node.run(CREATE_SECRET);
    expect(await metalflow(['apply', '-f', '-', '--wait'], manifest)).toMatchObject({ code: 0 });

    const { stdout: log } = await metalflow(['logs', 'edge']);
    const { stdout: inventory } = await metalflow(['inventory', 'edge']);
    expect(log.match(/(?<=^argument: ).*/gm).join(' ')).toBe(
      '--cluster edge --network 10.42.0.0/16 --plugins emco onap',
    );
    expect(log).toContain('key: 600 not-a-key\nsetting: multus\nnetwork: management\n');
    expect(inventory).toContain('cp-1 ansible_ssh_host=');
    expect(log).toContain(inventory);
    expect(await node.readFile('/opt/kud/multi-cluster/edge/hosts.ini')).toBe(inventory);
    expect(await node.readFile('/opt/kud/multi-cluster/edge/written-by-installer')).toBe('artifact\n');
  }, 600_000);

  test("stalls with the end of the installer's log when it fails, and publishes no address", async () => {
    await node.attempt(CREATE_SECRET);
    const result = await metalflow(['apply', '-f', '-', '--wait'], provisioning('broken'));
    expect(result.code).toBe(1);
    expect(result.stdout + result.stderr).toContain('fatal: the playbook failed');
    expect(await node.run('kubectl get configmap broken-configmap --ignore-not-found')).toBe('');
  }, 600_000);
});
