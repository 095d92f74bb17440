import { parse } from 'yaml';
import { CALL_HOME_FOLDER } from '../../adapters/gateway/enrollment.js';
import { logInToGateway, publishLogin } from '../../adapters/ssh/gateways.js';
import { SshHosts } from '../../adapters/ssh/hosts.js';
import { parsePrivateKey } from '../../adapters/ssh/private-key.js';
import { ENROLLED_HOSTS } from '../../domain/gateway/enrolled-host.js';
import { contactOf, HOST_GATEWAYS } from '../../domain/gateway/host-gateway.js';
import { ENROLLMENT_TOKENS } from '../../domain/gateway/token.js';
import { HOST_RECORDS } from '../../domain/hosts/host-record.js';
import { EVENTS, SECRETS } from '../../domain/resource/builtin.js';
import { secretData } from '../../domain/resource/secret-data.js';
import { problemOf, targetOf, untilExists } from '../ssh/harness.js';
import { eventually } from '../support/eventually.js';
import { runEnrollScript, startGateway, untilConnected } from '../support/gateway.js';
import { useInstallation } from '../support/installation.js';
import { describeWithLab, useLab } from '../support/lab.js';
import { startTunnelProxy } from '../support/tunnel-proxy.js';

describeWithLab('hosts that call a gateway with stock OpenSSH', () => {
  const lab = useLab();
  const m = useInstallation();
  const namespace = 'default';
  const [gateways, layers] = [[], []];
  let script, site, twinSite, box, twin;

  const stored = ({ metadata }) => m.api.get(ENROLLED_HOSTS, metadata);
  const listed = async () => (await m.api.list(ENROLLED_HOSTS)).map(({ metadata }) => metadata.name).sort();
  const eventsOf = async (name) =>
    (await m.api.list(EVENTS, { namespace, fieldSelector: `involvedObject.name=${name}` })).map(({ reason }) => reason);
  const newLayer = (options = {}) => layers[layers.push(new SshHosts(m.api, options)) - 1];
  const run = (target, command, layer = newLayer()) =>
    layer.withHost(target, (host) => host.check(command, { what: 'The test' }));
  const journal = (host) => host.run('journalctl --unit metalflow-call-home --output cat');

  async function cli(...args) {
    const result = await m.cli(args);
    expect(result).toMatchObject({ code: 0 });
    return result;
  }

  async function newToken(...flags) {
    const { stdout, stderr } = await cli('enroll', ...flags);
    return { script: stdout, name: /The token (\w+)/.exec(stderr)[1] };
  }

  async function enrol(host, text = script) {
    await runEnrollScript(host, text);
    const enrolled = await untilConnected(m.api, host);
    const { name } = enrolled.metadata;
    return { host, enrolled, name, target: targetOf(host, {}, { enrolledHost: name, record: name }) };
  }

  const refusalOf = (type, name, reason) =>
    eventually(async () => {
      const { status } = await m.api.get(type, { namespace, name });
      expect(status?.refusal?.reason).toBe(reason);
      expect(await eventsOf(name)).toContain(reason);
      return status.refusal;
    });

  beforeAll(async () => {
    await m.api.create(SECRETS, {
      metadata: { namespace, name: 'ssh-key-secret' },
      data: secretData({ id_rsa: lab().privateKey }),
    });
    expect((await m.cli(['enroll'])).stderr).toContain('No gateway runs');
    gateways.push(await startGateway(m, lab().segment.gateway));
    [site, twinSite] = [await lab().addSite(), await lab().addSite()];
    ({ script } = await newToken('--label', 'region=north'));
    const [first, second] = await Promise.all([
      lab().startHost({ on: site, systemd: true, serial: 'SN-1' }),
      lab().startHost({ on: twinSite, systemd: true }),
    ]);
    await first.run('printf "ssh-ed25519 AAAA colleague" >/root/.ssh/authorized_keys');
    [box, twin] = await Promise.all([enrol(first), enrol(second)]);
  }, 300_000);
  afterEach(() => layers.splice(0).forEach((layer) => layer.close()));
  afterAll(() => Promise.all(gateways.map((gateway) => gateway.kill())));

  test('a host behind NAT is recorded, and its token is then nowhere', async () => {
    expect(box.enrolled).toMatchObject({
      metadata: { labels: { region: 'north' } },
      spec: {
        key: await box.host.hostKey(),
        hardware: { macs: [box.host.mac], serial: 'SN-1', uuid: expect.any(String) },
      },
      status: { from: site.publicAddress, addresses: [`${box.host.address}/24`], hostname: box.host.name },
    });
    const secret = /User host\+default\+\w+\.(\w+)/.exec(script)[1];
    await eventually(async () => expect(await box.host.run(`grep -rl ${secret} /etc /run /var/log || :`)).toBe(''));
    expect(JSON.stringify(await m.api.list(ENROLLMENT_TOKENS)) + gateways[0].output()).not.toContain(secret);
    expect(JSON.parse((await cli('tokens', '-o', 'json')).stdout)).toMatchObject([{ state: 'valid', hosts: 2 }]);
  });

  test('two sites with the same address are told apart, and sessions cost no write', async () => {
    expect(twin.host.address).toBe(box.host.address);
    const layer = newLayer();
    const names = await Promise.all([box, twin].map(({ target }) => run(target, 'uname -n', layer)));
    expect(names).toEqual([`${box.host.name}\n`, `${twin.host.name}\n`]);
    expect((await run(box.target, 'head -c 9000000 /dev/zero', layer)).length).toBe(9_000_000);
    expect(await layer.answers(box.target)).toBe(true);
    expect(await stored(box.enrolled)).toEqual(box.enrolled);
  });

  test('a second run of the script adds no host and no key, and erases its token again', async () => {
    await runEnrollScript(box.host, script);
    await box.host.run(`while [ -e ${CALL_HOME_FOLDER}/token ]; do sleep 0.1; done`);
    expect(await listed()).toEqual([box.name, twin.name].sort());
    expect((await box.host.readFile('/root/.ssh/authorized_keys')).trim().split('\n')).toEqual([
      'ssh-ed25519 AAAA colleague',
      `${lab().publicKey.split(' ', 2).join(' ')} metalflow`,
    ]);
  });

  test('a host that asks for a shell, a name or a way to another host gets nothing, and is reported', async () => {
    const { since } = (
      await eventually(async () => {
        expect(await run(box.target, 'echo here')).toBe('here\n');
        return untilConnected(m.api, box.host);
      })
    ).status;
    const asks = [
      ['gateway-0 id', 'ShellRefused'],
      [`-N -R ${twin.name}:22:localhost:22 gateway-0`, 'ForwardingRefused'],
      ['-T gateway-0', 'ShellRefused'],
      [`-W ${twin.name}:22 gateway-0`, 'ForwardingRefused'],
    ];
    for (const [words, reason] of asks) {
      const answer = await box.host.attempt(`ssh -F ${CALL_HOME_FOLDER}/ssh_config ${words} </dev/null`);
      expect(answer).toMatchObject({ code: 255, stdout: '' });
      await refusalOf(ENROLLED_HOSTS, box.name, reason);
    }
    expect(await run(twin.target, 'uname -n')).toBe(`${twin.host.name}\n`);
    expect((await stored(box.enrolled)).status).toMatchObject({ connected: true, since });
  });

  test("only the key of a namespace's SSH Secret gets through, and only to that namespace", async () => {
    const asVisitor = (user, key) =>
      box.host.attempt(
        `ssh -F /dev/null -o UserKnownHostsFile=${CALL_HOME_FOLDER}/known_hosts -o HostKeyAlias=metalflow-gateway ` +
          `-o BatchMode=yes -i ${key} -p ${gateways[0].port} -W ${twin.name}:22 -l ${user} ${lab().segment.gateway} </dev/null`,
      );
    await box.host.writeFile('/run/team-key', lab().privateKey, 0o600);
    for (const user of ['visitor+default', 'peer+default'])
      expect((await asVisitor(user, `${CALL_HOME_FOLDER}/key`)).stderr).toContain('Permission denied');
    expect((await asVisitor('visitor+other', '/run/team-key')).stderr).toContain('Permission denied');

    const other = await m.newNamespace('other');
    const theirs = { namespace: other, name: 'theirs' };
    await m.api.create(SECRETS, { metadata: theirs, data: secretData({ id_rsa: lab().privateKey }) });
    await publishLogin(m.api, theirs, await parsePrivateKey(lab().privateKey));
    await eventually(async () =>
      expect((await asVisitor('visitor+other', '/run/team-key')).stderr).toContain('open failed'),
    );
    await box.host.run('rm /run/team-key');
  });

  test('an expired, used or revoked token admits nobody, and says which machine it refused', async () => {
    const host = await lab().startHost({ on: site, systemd: true });
    const before = await listed();

    const revoked = await newToken();
    await cli('tokens', revoked.name, '--revoke');
    await runEnrollScript(host, revoked.script);
    expect((await refusalOf(ENROLLMENT_TOKENS, revoked.name, 'TokenRevoked')).message).toContain(host.mac);
    expect((await m.cli(['tokens', revoked.name, '--ttl', '1d'])).stderr).toContain('is revoked');

    await runEnrollScript(host, script.replace(/(User host\+default\+\w+\.)\w+/, '$1wrong'));
    await eventually(async () => expect(await journal(host)).toContain('Permission denied'));
    expect(await journal(host)).not.toContain('.wrong');

    const expired = await newToken('--ttl', '1ms', '--max-hosts', '1');
    await runEnrollScript(host, expired.script);
    const { message, from } = await refusalOf(ENROLLMENT_TOKENS, expired.name, 'TokenExpired');
    expect(from).toBe(site.publicAddress);
    expect((await cli('tokens')).stdout).toContain(message);
    await eventually(async () => expect(await journal(host)).toContain(message));
    expect(await listed()).toEqual(before);

    await cli(.../run: metalflow (.*)/.exec(message)[1].split(' '));
    await untilConnected(m.api, host);

    await host.changeHostKey();
    await runEnrollScript(host, expired.script);
    await refusalOf(ENROLLMENT_TOKENS, expired.name, 'TokenUsedUp');
    await host.stop();
  });

  test('a second key for a known MAC is listed, and gets nothing until its key is known', async () => {
    const first = await enrol(await lab().startHost({ on: site, systemd: true }));
    await first.host.wipe();
    const second = await enrol(first.host);
    expect(second.enrolled.status.doubt).toEqual({
      rivals: [first.name],
      message: expect.stringContaining(first.host.mac),
    });
    await eventually(async () => expect(await eventsOf(second.name)).toEqual(['HostInDoubt']));
    expect((await stored(first.enrolled)).status.doubt).toBeUndefined();

    await m.api.delete(ENROLLED_HOSTS, first.enrolled.metadata);
    expect((await problemOf(run(second.target, 'touch /written'))).reason).toBe('HostInDoubt');
    expect((await first.host.attempt('test -e /written')).code).toBe(1);
    expect(await run({ ...second.target, hostKey: await first.host.hostKey() }, 'echo in')).toBe('in\n');

    await m.api.delete(ENROLLED_HOSTS, second.enrolled.metadata);
    await eventually(async () => expect(await journal(first.host)).toContain('Permission denied'));
    await first.host.stop();
  });

  test('a cloned disk gets nothing, even while the original is off, and the remedy makes it a host of its own', async () => {
    await twin.host.stop();
    const clone = await lab().startHost({ cloneOf: twin.host, systemd: true });
    const { message } = await refusalOf(ENROLLED_HOSTS, twin.name, 'ClonedDisk');
    expect((await stored(twin.enrolled)).status).toMatchObject({
      connected: false,
      clones: [{ hardware: { macs: [clone.mac] }, from: clone.address }],
    });
    const atItsAddress = { ...twin.target, mac: undefined, address: clone.address, alsoDirect: true };
    for (const target of [twin.target, atItsAddress])
      expect((await problemOf(run(target, 'touch /written'))).reason).toBe('HostUnreachable');
    expect((await clone.attempt('test -e /written')).code).toBe(1);

    await twin.host.start();
    await untilConnected(m.api, twin.host);
    await clone.run(/run `(.*?)`/.exec(message)[1]);
    const own = await enrol(clone);
    expect(own.enrolled.status.doubt).toBeUndefined();
    await run(twin.target, 'touch /written');
    expect((await clone.attempt('test -e /written')).code).toBe(1);
    await clone.stop();
  });

  test("cloud-init's script calls through an HTTP proxy that wants a login", async () => {
    const proxy = await startTunnelProxy(gateways[0].port, "kim:p@ss'word", lab().segment.gateway);
    try {
      const { script: text } = await newToken('--format=cloud-init', `--proxy=http://kim:p%40ss'word@${proxy.address}`);
      const {
        write_files: [file],
        runcmd: [[, , command]],
      } = parse(text);
      const host = await lab().startHost({ on: site, systemd: true });
      await host.writeFile(file.path, file.content, file.permissions);
      const { target } = await enrol(host, command);
      expect((await run(target, `head -c 3000000 /dev/zero; test ! -e ${file.path}`)).length).toBe(3_000_000);
      expect(proxy.targets).toEqual([gateways[0].address]);

      proxy.close();
      await eventually(async () => expect(await journal(host)).toContain('Connection refused'));
      await host.stop();
    } finally {
      proxy.close();
    }
  });

  test('a host with another user and port is reached, and counts as offline once its link is found dead', async () => {
    const farSite = await lab().addSite();
    const host = await lab().startHost({ on: farSite, systemd: true });
    await host.addUser('ops');
    await host.run('rm -r /home/ops/.ssh');
    await host.configureSshd('Port 22\nPort 2200\nMatch LocalPort 22\nDenyUsers ops');
    const far = await enrol(host, (await newToken('--user=ops', '--port=2200')).script);
    const target = { ...far.target, ssh: { ...far.target.ssh, user: 'ops' } };
    expect(await run(target, 'echo "$SUDO_USER"')).toBe('ops\n');

    await farSite.cut();
    expect((await problemOf(run(target, 'true'))).reason).toBe('HostUnreachable');
    await eventually(async () => expect((await stored(far.enrolled)).status.connected).toBe(false), {
      timeoutMs: 30_000,
    });
    expect((await problemOf(run(target, 'true'))).message).toContain('has been offline since');
    await host.stop();
  });

  test('either of two gateways leads to a host, and a command outlives the one that is killed', async () => {
    const [first] = gateways;
    const second = await startGateway(m, lab().segment.gateway);
    gateways.push(second);
    const names = Object.fromEntries(
      (await m.api.list(HOST_GATEWAYS)).map(({ metadata, spec }) => [spec.peerAddress, metadata.name]),
    );
    const holderOf = async ({ enrolled }) => (await stored(enrolled)).status.gateway;

    // As behind a load balancer, which sends the visitor to the gateway that does not hold the host.
    const { hostKey } = contactOf(await m.api.list(HOST_GATEWAYS));
    const login = { role: 'visitor', namespace };
    const key = await parsePrivateKey(lab().privateKey);
    const visit = await logInToGateway({
      address: second.address,
      hostKey,
      login,
      key,
      keepaliveMs: 5000,
      timeoutMs: 20_000,
    });
    const tunnel = await visit.forward(box.name, 22, 20_000);
    expect(String(await new Promise((resolve) => tunnel.once('data', resolve)))).toMatch(/^SSH-2.0-OpenSSH/);
    visit.close();

    const { since } = (await stored(box.enrolled)).status;
    await runEnrollScript(box.host, (await newToken()).script);
    await eventually(async () => expect((await stored(box.enrolled)).status.since).not.toBe(since));
    const { status } = await untilConnected(m.api, box.host);
    const [victim, survivor] = status.gateway === names[first.address] ? [first, second] : [second, first];

    const layer = newLayer({ isBesideGateways: true });
    const command = { name: 'half-way', script: 'echo ran >>/runs; until [ -e /go ]; do sleep 0.1; done; echo done' };
    const cutOff = problemOf(layer.withHost(box.target, (host) => host.runDetached(command)));
    await untilExists(box.host, '/runs');
    await victim.kill();
    expect((await cutOff).reason).toBe('SshConnectionLost');
    await eventually(async () => expect(await holderOf(box)).toBe(names[survivor.address]));
    await box.host.run('touch /go');
    const result = await layer.withHost(box.target, (host) => host.runDetached(command));
    expect([result.output, await box.host.readFile('/runs')]).toEqual(['done\n', 'ran\n']);
  });

  test('with no gateway every host shows as offline, and one that can be dialled still works', async () => {
    const near = await enrol(await lab().startHost({ systemd: true }), (await newToken()).script);
    const target = { ...near.target, alsoDirect: true };
    await run(target, 'true');
    await Promise.all(gateways.map((gateway) => gateway.stop(10_000)));
    expect(await run(target, 'uname -n')).toBe(`${near.host.name}\n`);

    // A stranger at a shipped host's old address is no news about that host.
    const shipped = { ...box.target, address: near.host.address, alsoDirect: true };
    expect((await problemOf(run(shipped, 'true'))).reason).toBe('HostUnreachable');
    expect(await newLayer().answers(shipped)).toBe(false);
    expect((await m.api.get(HOST_RECORDS, { name: box.name })).spec.offeredHostKey).toBeUndefined();

    // The gateway that was killed takes a minute to count as dead.
    await eventually(async () => {
      expect((await m.api.list(ENROLLED_HOSTS)).filter(({ status }) => status.connected)).toEqual([]);
      expect(await m.api.list(HOST_GATEWAYS)).toEqual([]);
    });
    await gateways[0].start();
    await untilConnected(m.api, box.host);
    expect(await run(box.target, 'echo back')).toBe('back\n');
  }, 240_000);

  test('a gateway does not replace a lost key that hosts have pinned', async () => {
    await gateways[0].kill();
    await m.api.patch(SECRETS, { namespace, name: 'metalflow-gateway-key' }, { data: null });
    await expect(gateways[0].start()).rejects.toThrow('Restore it from a backup');
  });
});
