import { X509Certificate } from 'node:crypto';
import { spawn } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { extract } from 'tar';
import { KubeApi } from '../../adapters/kubernetes/api.js';
import { parseKubeconfig } from '../../adapters/kubernetes/kubeconfig.js';
import { HOST_RECORDS } from '../../domain/hosts/host-record.js';
import { PATHS } from '../../domain/node/paths.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { NODES } from '../../domain/resource/builtin.js';
import { CLI, isolatedEnv } from '../support/cli.js';
import { eventually } from '../support/eventually.js';
import { diskState, nodeList } from '../support/kubeadm-cluster.js';

/** The commands that dial hosts from the user's machine. `open` gives the cluster `edge`, of cp-1 and w-1. */
export function testCommandsThatDial(chapter, m, open) {
  chapter('exec runs words as they are on each node, and exits as the command does', async () => {
    const { cp, worker } = open();
    const all = await m.cli(['exec', 'edge', '--', 'sh', '-c', 'echo "$(hostname) $0"', '$(id); x']);
    expect([all.code, all.stdout.trim().split('\n').sort()]).toEqual([
      0,
      [`cp-1 | ${cp.name} $(id); x`, `w-1 | ${worker.name} $(id); x`],
    ]);
    expect(await m.cli(['exec', 'edge', '--node', 'w-1', '--', 'sh', '-c', 'echo a; echo b >&2; exit 7'])).toEqual({
      code: 7,
      stdout: 'a\n',
      stderr: 'b\n',
    });
  });

  chapter("logs follows one node, with the kubelet's and the control plane's last lines", async () => {
    const child = spawn(process.execPath, [CLI, 'logs', 'edge', '--node', 'cp-1', '-f'], { env: isolatedEnv(m.env) });
    let output = '';
    child.stdout.on('data', (chunk) => (output += chunk));
    try {
      await eventually(() => expect(output).toMatch(/==> kubelet <==[^]*==> kube-apiserver <==/));
      await open().cp.run('echo news >>/var/lib/metalflow/commands/apt/latest/output');
      await eventually(() => expect(output).toContain('cp-1 | news\n'));
      expect([output.match(/has initialized successfully/g), output.match(/^w-1 /m)]).toEqual([
        [expect.any(String)],
        null,
      ]);
    } finally {
      child.kill();
    }
  });

  chapter("a colleague's kubeconfig ends in time, and has only the rights of its group", async () => {
    const { stdout } = await m.cli(['kubeconfig', 'edge', '--user', 'kim', '--group', 'viewers', '--ttl', '2h']);
    const config = parseKubeconfig(stdout);
    const { subject, validTo } = new X509Certificate(atob(config.getCurrentUser().certData));
    expect([subject, Math.round((Date.parse(validTo) - Date.now()) / 3_600_000)]).toEqual(['O=viewers\nCN=kim', 2]);
    const api = new KubeApi(config);
    await expect(api.list(NODES).finally(() => api.close())).rejects.toThrow('User "kim" cannot list');
  });

  chapter("a support bundle has the evidence, and none of the cluster's secrets", async () => {
    const { cp, worker, edge, site } = open();
    const [file, folder] = ['bundle.tar.gz', 'bundle'].map((name) => join(m.stack.folder, name));
    const token = (await cp.run('/usr/bin/kubeadm token create --ttl 5m')).trim();
    await worker.run(`echo "joining with ${token}" >>/var/lib/metalflow/commands/kubeadm/latest/output`);
    await edge.kubectl('create secret generic own --from-literal password=correct-horse-battery');
    expect(await m.cli(['support-bundle', 'edge', '-o', file])).toMatchObject({ code: 0, stderr: '' });
    mkdirSync(folder);
    await extract({ file, cwd: folder });
    const paths = readdirSync(folder, { recursive: true }).filter((path) => statSync(join(folder, path)).isFile());
    const wanted = ['resource.json', 'events.txt', 'history.json', 'nodes/cp-1/etcd.log', 'nodes/w-1/facts.json'];
    expect(paths).toEqual(expect.arrayContaining(wanted.map((path) => `provisionings/edge/${path}`)));

    const text = paths.map((path) => readFileSync(join(folder, path), 'utf8')).join('\n');
    const decoded = (text.match(/[A-Za-z0-9+/]{16,}/g) ?? []).map((word) => Buffer.from(word, 'base64').toString());
    const read = `cat $(find /etc/kubernetes/pki /var/lib/kubelet/pki -name '*.key' -o -name '*.pem') </dev/null
      sed -n 's/.*client-key-data: //p' /etc/kubernetes/*.conf | while read -r key; do echo "$key" | base64 -d; done`;
    const pems = [site.lab.privateKey, await cp.run(read), await worker.run(read)].join('\n');
    const keys = [...pems.matchAll(/BEGIN [A-Z ]*PRIVATE KEY-----\n.*\n(.{40})/g)].map(([, line]) => line);
    const stored = (await edge.get('secrets -A')).items.flatMap(
      ({ data }) => data.password ?? data['token-secret'] ?? [],
    );
    expect([keys.length > 15, stored.length > 1, text.includes('joining with [redacted]')]).toEqual([true, true, true]);
    const everything = [text, ...decoded].join('\n');
    expect([...keys, ...stored, ...stored.map(atob)].filter((secret) => everything.includes(secret))).toEqual([]);
  });

  chapter('plan checks a new host, changes nothing on it, and pins no key', async () => {
    const { site } = open();
    const host = await site.startNode();
    const before = [await diskState(host), await m.api.list(HOST_RECORDS)];
    const plan = async (version, more = {}, ...flags) => {
      const spec = { masters: nodeList({ cp: host }), kubeadm: { ...site.kubeadm(), version }, ...more };
      const { apiVersion, kind } = PROVISIONINGS;
      const input = JSON.stringify({ apiVersion, kind, metadata: { name: 'next' }, spec });
      const { code, stdout, stderr } = await m.cli(['plan', '-f', '-', ...flags], { input });
      return [code, stdout + stderr];
    };
    const stranger = { ssh: { user: 'nobody' } };
    expect(
      await Promise.all([
        plan('1.34.3'),
        plan('1.34.99'),
        plan('1.99.0'),
        plan('1.34.3', stranger),
        plan('1.34.99', stranger, '--offline'),
        plan('1.34.3', { ssh: { port: 9 } }),
      ]),
    ).toEqual([
      [0, expect.stringMatching(/- Claim[^]*\n {2}1\. Prepare cp\n/)],
      [1, expect.stringMatching(/PackageNotFound[^]*It has 1\.34\.3\./)],
      [1, expect.stringMatching(/Would stall/)],
      [1, expect.stringContaining('Would stall (SshLoginRefused)')],
      [0, expect.stringContaining('not seen yet')],
      [0, expect.stringMatching(/warning: .*Not checked: next\/cp: cannot reach/)],
    ]);
    expect([await diskState(host), await m.api.list(HOST_RECORDS)]).toEqual(before);
  });

  chapter("proxy refuses a copy of the master's disk", async () => {
    const { cp } = open();
    const note = await cp.readFile(PATHS.hardware);
    expect(JSON.parse(note).macs).toEqual([cp.mac]);
    await cp.writeFile(PATHS.hardware, JSON.stringify({ macs: ['52:54:00:ff:ff:ff'], otherDevices: [] }), 0o600);
    const outcome = await m.cli(['proxy', 'edge']);
    await cp.writeFile(PATHS.hardware, note, 0o600);
    expect(outcome).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('copy of the disk of cp-1') });
  });

  chapter('exec and logs refuse a host whose key has changed', async () => {
    const { worker } = open();
    await worker.changeHostKey();
    const [exec, logs] = await Promise.all([
      m.cli(['exec', 'edge', '--node', 'w-1', '--', 'touch', '/run/reached']),
      m.cli(['logs', 'edge', '--node', 'w-1']),
    ]);
    expect([exec.code, logs.code, exec.stderr]).toEqual([1, 1, expect.stringContaining('metalflow trust')]);
    expect((await worker.attempt('test -e /run/reached')).code).toBe(1);
  });
}
