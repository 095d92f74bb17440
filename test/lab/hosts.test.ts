import { attempt } from '../../lab/hosts/command.js';
import { describeWithLab, useLab, type Host } from '../support/lab.js';

describeWithLab('lab hosts', () => {
  const lab = useLab();
  let host: Host;

  beforeAll(async () => {
    host = await lab().startHost();
  });

  const options = () =>
    ['-F', '/dev/null', '-i', lab().privateKeyFile].concat(
      ['BatchMode=yes', 'StrictHostKeyChecking=no', 'UserKnownHostsFile=/dev/null'].map((option) => `-o${option}`),
    );
  const ssh = (target: string, command: string, ...more: string[]) =>
    attempt(['ssh', ...options(), ...more, target, command]);
  const offeredKey = async () => (await attempt(['ssh-keyscan', '-T', '60', '-t', 'ed25519', host.address])).stdout;

  test('root logs in and finds the MAC that the lab names', async () => {
    expect(await ssh(`root@${host.address}`, 'cat /sys/class/net/eth0/address')).toMatchObject({
      stdout: `${host.mac}\n`,
    });
  });

  test("the machine's kernel settings cannot be written", async () => {
    expect((await host.attempt('test -w /proc/sys/vm/swappiness')).code).toBe(1);
    expect((await host.attempt('test -w /proc/sys/net/ipv4/ip_forward')).code).toBe(0);
  });

  test('a command ends when it is stopped and then killed, as in a shutdown', async () => {
    const killOnceStopped = 'until grep -q "^State:.T" /proc/$$/status; do sleep 0.1; done; sleep 0.2; kill -KILL $$';
    expect((await host.attempt(`(${killOnceStopped}) & kill -STOP $$`)).code).toBe(137);
  }, 30_000);

  test("apt installs Debian's packages and any version of a test's own", async () => {
    for (const version of ['1.0', '2.0']) {
      const [files, scripts] = [{ '/etc/tool.conf': version }, { postinst: 'echo ran >>/var/log/tool' }];
      await lab().packages.add({ name: 'tool', version, files, conffiles: ['/etc/tool.conf'], scripts });
    }
    await host.run('apt-get update && apt-get install -y hello tool=1.0');
    expect(await host.run('hello; cat /var/log/tool /etc/tool.conf')).toBe('Hello, world!\nran\n1.0');
  });

  test('apt refuses an expired key until it is renewed', async () => {
    const vendor = await lab().addRepository('vendor', { expiredKey: true });
    await host.writeFile('/etc/apt/sources.list.d/vendor.list', `deb [signed-by=/etc/vendor.asc] ${vendor.url} /\n`);
    const update = `curl -fsSo /etc/vendor.asc ${vendor.keyUrl} && apt-get update`;
    await expect(host.run(update)).rejects.toThrow('EXPKEYSIG');
    await vendor.renewKey();
    expect(await host.attempt(update)).toMatchObject({ code: 0, stderr: '' });
  });

  test('users get the sudo rule that was asked for', async () => {
    await host.addUser('free');
    await host.addUser('asked', { sudo: 'password' });
    expect((await ssh(`free@${host.address}`, 'sudo -n id -u')).stdout).toBe('0\n');
    expect((await ssh(`asked@${host.address}`, 'sudo -n id -u')).stderr).toContain('a password is required');
  });

  test('sshd takes a new key and new settings', async () => {
    const before = await host.hostKey();
    await host.changeHostKey();
    expect(await offeredKey()).toContain(await host.hostKey());
    expect(await offeredKey()).not.toContain(before);
    await host.configureSshd('PermitRootLogin no');
    expect((await ssh(`root@${host.address}`, 'true')).stderr).toContain('Permission denied');
  });

  test('a power cut keeps the disk, and a wipe does not', async () => {
    const key = await host.hostKey();
    await host.writeFile('/root/note', 'kept');
    await host.kill();
    await host.start();
    expect(await host.readFile('/root/note')).toBe('kept');
    expect(await offeredKey()).toContain(key);
    await host.wipe();
    expect((await host.attempt('test -e /root/note')).code).toBe(1);
    expect(await host.hostKey()).not.toBe(key);
  });

  test('a host behind a bastion is reached only through it, and still has packages', async () => {
    const bastion = await lab().startBastion();
    const inner = await lab().startHost({ name: 'inner', behind: bastion });
    expect((await ssh(`root@${inner.address}`, 'true')).stderr).toContain('unreachable');
    const proxy = `-oProxyCommand=ssh ${options().join(' ')} -W %h:%p root@${bastion.address}`;
    const { stdout } = await ssh(`root@${inner.address}`, 'apt-get -qq update; hostname; apt-cache show jq', proxy);
    expect(stdout).toMatch(/^inner\nPackage: jq/);
  });

  test('systemd boots with no failed unit, and applies network settings again after a restart', async () => {
    const node = await lab().startHost({ systemd: true });
    await node.writeFile('/etc/sysctl.d/forward.conf', 'net.ipv4.ip_forward = 1\n');
    await node.restart();
    expect(await node.run('systemctl is-system-running --wait || systemctl --failed')).toBe('running\n');
    expect((await ssh(`root@${node.address}`, 'cat /proc/sys/net/ipv4/ip_forward')).stdout).toBe('1\n');
  });
});
