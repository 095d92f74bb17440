import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LOGINS_SECRET } from '../../domain/gateway/protocol.js';
import { ENROLLMENT_TOKENS } from '../../domain/gateway/token.js';
import { PATHS } from '../../domain/node/paths.js';
import { SECRETS } from '../../domain/resource/builtin.js';
import { secretData, secretText } from '../../domain/resource/secret-data.js';
import { keyringOf } from '../../domain/resource/ssh-keyring.js';
import { stateOf } from '../../domain/resource/status.js';
import { SSH_KEY_ROTATIONS } from '../../domain/ssh-keys/rotation.js';
import { eventually } from '../support/eventually.js';
import { runEnrollScript, startGateway, untilConnected } from '../support/gateway.js';
import { useInstallation } from '../support/installation.js';
import { describeWithLab, useLab } from '../support/lab.js';
import { newSite } from '../support/provisioning.js';
import { newKeyPair } from '../support/ssh-keys.js';

const ROOT_KEYS = '/root/.ssh/authorized_keys';

describeWithLab('rotate-ssh-key on real sshd', () => {
  const lab = useLab();
  const m = useInstallation();
  const oldKey = () => lab().publicKey.trim().split(' ', 2).join(' ');

  /** A KUD cluster, whose stand-in installer leaves the hosts as they are, in a namespace with the lab's key. */
  async function clusterOn(hosts, ssh = {}) {
    const site = await newSite(m, { withSecret: false });
    const secret = { namespace: site.namespace, name: 'ssh-key-secret' };
    const storeOldKey = () =>
      m.api.apply(SECRETS, { metadata: secret, data: secretData({ id_rsa: lab().privateKey }) });
    await storeOldKey();
    const [cp, ...others] = hosts.map(({ address }) => ({ address }));
    await site.install({
      masters: { cp },
      workers: Object.fromEntries(others.map((each, n) => [`w${n + 1}`, each])),
      ssh,
    });
    const cli = (command, ...args) => m.cli([command, '-n', site.namespace, ...args]);
    const reaches = (reason) => m.reaches(SSH_KEY_ROTATIONS, secret, reason);
    async function rotate(...flags) {
      const result = await cli('rotate-ssh-key', secret.name, ...flags);
      return { ...result, key: /The new key is (\S+ \S+)/.exec(result.stdout)?.[1] };
    }
    return { ...site, secret, storeOldKey, cli, reaches, rotate, keyring: () => m.api.get(SECRETS, keyringOf(secret)) };
  }

  const SSH = [
    '-F',
    '/dev/null',
    '-o',
    'BatchMode=yes',
    '-o',
    'StrictHostKeyChecking=no',
    '-o',
    'UserKnownHostsFile=/dev/null',
  ];

  /** Asks OpenSSH's own client, on the host's loopback. */
  async function opens(host, user, privateKey) {
    await host.writeFile('/run/tried-key', privateKey, 0o600);
    const { stderr } = await host.attempt(`ssh -v ${SSH.join(' ')} -i /run/tried-key ${user}@127.0.0.1 true`);
    expect(stderr).toMatch(/Authenticated to|Permission denied|Too many authentication failures/);
    return stderr.includes('Authenticated to');
  }

  test('the old key opens no host and no bastion, also one that was off, and nothing else changes', async () => {
    const bastion = await lab().startBastion();
    const [untidy, strict, off] = await lab().startHosts(3, { behind: bastion });
    const other = (await newKeyPair()).publicKey;
    await bastion.addUser('jump', { sudo: 'none' });
    const options = 'from="10.*,127.0.0.1",no-X11-forwarding';
    const untidyFile = (line) =>
      Buffer.from(`# caf\xe9\r\n#${oldKey()}\r\n${options} ${line}\r\n\r\n${other} kim`, 'latin1');
    await untidy.writeFile(ROOT_KEYS, untidyFile(`${oldKey()} alice`), 0o640);
    await untidy.addUser('alice');
    await strict.run(
      `mkdir '/etc/ssh/my keys' && mv ${ROOT_KEYS} /etc/ssh/admins && ln -s ../admins '/etc/ssh/my keys/root'`,
    );
    await strict.configureSshd('MaxAuthTries 1\nAuthorizedKeysFile "/etc/ssh/my keys/%u"');
    const site = await clusterOn([untidy, strict, off], { bastion: { address: bastion.address, user: 'jump' } });
    await off.stop();
    const modes = () =>
      untidy.run(`stat -c '%a %U %G' ${ROOT_KEYS} ~alice/.ssh/authorized_keys; ls -A /root/.ssh ~alice/.ssh`);
    const modesBefore = await modes();

    const first = await site.rotate();
    expect(first).toMatchObject({ code: 0, stdout: expect.stringContaining(`${site.name}/w2`) });
    const { status } = await site.reaches('WaitingForHosts');
    expect(status.hosts).toMatchObject([{ name: `${site.name}/w2`, state: 'Offline' }]);
    const firstKey = secretText(await m.api.get(SECRETS, site.secret), 'id_rsa');
    expect([await opens(untidy, 'root', firstKey), await opens(untidy, 'root', lab().privateKey)]).toEqual([
      true,
      false,
    ]);

    // A third key is committed, and a second rotation begins while a host still has only the first.
    const [rsa, file] = [await newKeyPair('rsa'), join(m.stack.folder, 'rsa')];
    writeFileSync(file, rsa.privateKey);
    await m.api.patch(SECRETS, site.secret, { stringData: { id_rsa: rsa.privateKey } });
    await site.reaches('SshKeyReplaced');
    expect(await site.rotate('--identity-file', file)).toMatchObject({ code: 0, key: rsa.publicKey });
    await site.reaches('WaitingForHosts');
    await off.start();
    await site.reaches('Rotated');

    const logins = [
      [untidy, 'root'],
      [untidy, 'alice'],
      [strict, 'root'],
      [off, 'root'],
      [bastion, 'jump'],
    ];
    for (const [host, user] of logins) {
      const opened = [];
      for (const key of [lab().privateKey, firstKey, rsa.privateKey]) opened.push(await opens(host, user, key));
      expect([host.name, user, opened]).toEqual([host.name, user, [false, false, true]]);
    }
    expect(await untidy.run(`base64 -w 0 ${ROOT_KEYS}`)).toBe(
      untidyFile(`${rsa.publicKey} metalflow`).toString('base64'),
    );
    expect(await modes()).toBe(modesBefore);
    expect(await strict.run("readlink '/etc/ssh/my keys/root'")).toContain('../admins');
    expect(Object.keys((await site.keyring()).data)).toEqual(['id_rsa', 'retired']);

    await site.storeOldKey();
    await site.reaches('RetiredKeyInSecret');
    expect(await site.cli('exec', '--selector', '!none', '--', 'echo', 'in')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`${site.name}/w2 | in`),
    });
    expect(await site.rotate('-i', lab().privateKeyFile)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('retired'),
    });

    // A KUD Job, which mounts the Secret with the retired key, gets in as well.
    const {
      args: [script],
      volumeMounts,
    } = (await site.job()).spec.template.spec.containers[0];
    const keyringMount = volumeMounts.find(({ name }) => name.startsWith('keyring')).mountPath;
    await bastion.writeFile('/.ssh/id_rsa', lab().privateKey);
    await bastion.writeFile(`${keyringMount}/id_rsa`, secretText(await site.keyring(), 'id_rsa'));
    await bastion.writeFile('/etc/metalflow/hosts.ini', '');
    await bastion.writeFile('/installer', `#!/bin/sh\nssh ${SSH.slice(2).join(' ')} ${untidy.address} hostname`, 0o755);
    expect(await bastion.run(`cd /; ${script}`)).toContain(untidy.name);

    const recorded = await m.everythingRecorded();
    for (const key of [firstKey, rsa.privateKey]) expect(recorded).not.toContain(key.split('\n')[3]);
  }, 400_000);

  test('a host that calls home is rotated, also if an old script enrols it later or runs again', async () => {
    m.workers.push(await startGateway(m, lab().segment.gateway));
    const shop = await lab().addSite();
    const [caller, late] = await lab().startHosts(2, { on: shop, systemd: true });
    const site = await clusterOn([await lab().startHost()]);
    const { stdout: script } = await site.cli('enroll');
    async function enrol(host) {
      await host.run(`: >${ROOT_KEYS}`);
      await runEnrollScript(host, script);
      await untilConnected(m.api, host, site.namespace);
    }
    await enrol(caller);
    await caller.stop();
    const { key } = await site.rotate();
    await site.reaches('WaitingForHosts');
    const logins = await m.api.get(SECRETS, { namespace: site.namespace, name: LOGINS_SECRET });
    expect(secretText(logins, site.secret.name)).toBe(key);

    await caller.start();
    expect(stateOf(await site.reaches('Rotated')).message).toContain('is kept for the token');
    await runEnrollScript(caller, script);
    await enrol(late);
    await eventually(async () => expect((await site.reaches('Rotated')).status.doneHostCount).toBe(3));
    for (const host of [caller, late]) {
      expect([await host.readFile(ROOT_KEYS), await opens(host, 'root', lab().privateKey)]).toEqual([
        `${key} metalflow\n`,
        false,
      ]);
    }
    const [token] = await m.api.list(ENROLLMENT_TOKENS, { namespace: site.namespace });
    await m.api.patch(ENROLLMENT_TOKENS, token.metadata, { spec: { revoked: true } });
    await eventually(async () => expect(Object.keys((await site.keyring()).data)).toEqual(['id_rsa', 'retired']));
  }, 400_000);

  test('a host that refuses the new key keeps the old, and halts the others until it is corrected', async () => {
    const [canary, later] = await lab().startHosts(2);
    await canary.writeFile('/etc/ssh/only-key', `${oldKey()}\n`);
    await canary.configureSshd(
      'AuthorizedKeysFile none\nAuthorizedKeysCommand /bin/cat /etc/ssh/only-key\nAuthorizedKeysCommandUser root',
    );
    const site = await clusterOn([canary, later]);
    const before = await later.readFile(ROOT_KEYS);
    expect(await site.rotate('--wait')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('sshd refuses the new'),
    });
    expect([await later.readFile(ROOT_KEYS), await opens(canary, 'root', lab().privateKey)]).toEqual([before, true]);

    // With the file read as well, the new key works, and the command still lets the old one in.
    await canary.configureSshd('AuthorizedKeysCommand /bin/cat /etc/ssh/only-key\nAuthorizedKeysCommandUser root');
    const retry = () => site.cli('retry', site.secret.name, '--wait');
    expect(await retry()).toMatchObject({ code: 1, stdout: expect.stringContaining('still accepts the old key') });
    await canary.writeFile('/etc/ssh/only-key', '');
    expect(await retry()).toMatchObject({ code: 0 });
    expect(await opens(later, 'root', lab().privateKey)).toBe(false);
    const { stdout } = await site.cli('history', site.name);
    expect(stdout).toMatch(
      /rotate-ssh-key by \S+\n +ssh-key-secret to SHA256:\S+\n +Stalled[^]*rotate-ssh-key by [^]*Done/,
    );
  }, 300_000);

  test("neither a copy of a node's disk nor a boot image takes the new key in its host's place", async () => {
    const [first, copy, booted] = await lab().startHosts(3);
    const site = await clusterOn([first, copy, booted]);
    const foundation = { podSubnet: '', serviceSubnet: '', network: '' };
    await copy.writeFile(
      PATHS.member,
      JSON.stringify({ name: 'w1', ip: copy.address, controlPlane: false, foundation }),
    );
    await copy.writeFile(PATHS.hardware, JSON.stringify({ macs: ['52:54:00:ff:ff:ff'], otherDevices: [] }));
    await booted.run('touch /run/metalflow-boot-image');
    const keyFiles = () => Promise.all([copy, booted].map((host) => host.readFile(ROOT_KEYS)));
    const before = await keyFiles();

    await site.rotate();
    expect((await site.reaches('WaitingForHosts')).status.hosts).toMatchObject([
      { state: 'Waiting', message: expect.stringContaining('has a copy of the disk of w1') },
      { state: 'Waiting', message: expect.stringContaining('boot image') },
    ]);
    expect(await keyFiles()).toEqual(before);

    await copy.run(`rm ${PATHS.hardware}`);
    await booted.run('rm /run/metalflow-boot-image');
    expect((await site.reaches('Rotated')).status.doneHostCount).toBe(3);
  }, 300_000);

  test('a bastion keeps the old key while another Secret needs it, and one with no shell is left to a person', async () => {
    const bastion = await lab().startBastion();
    const hosts = await lab().startHosts(2, { behind: bastion });
    const sites = [];
    for (const host of hosts) sites.push(await clusterOn([host], { bastion: { address: bastion.address } }));
    await sites[0].rotate();
    const { status } = await sites[0].reaches('WaitingForHosts');
    expect(status.hosts).toMatchObject([
      { message: expect.stringContaining(`${sites[1].namespace}/ssh-key-secret needs`) },
    ]);
    expect(await sites[1].rotate('--wait')).toMatchObject({ code: 0 });
    await sites[0].reaches('Rotated');
    expect(await opens(bastion, 'root', lab().privateKey)).toBe(false);

    await bastion.configureSshd('ForceCommand /usr/sbin/nologin');
    const { key } = await sites[0].rotate();
    expect((await sites[0].reaches('KeyRotationFailed')).status).toMatchObject({ publicKey: key, doneHostCount: 1 });
    await bastion.writeFile(ROOT_KEYS, `${key}\n`);
    expect(await sites[0].cli('retry', 'ssh-key-secret', '--wait')).toMatchObject({ code: 0 });
  }, 300_000);
});
