import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { get, createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { PassThrough, Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { httpsAgentOver, type Host as Remote } from '../../adapters/ssh/host.js';
import { checkPacked } from '../../adapters/ssh/packed.js';
import { createAuthority, issueServerCertificate } from '../../client/stack/certificates.js';
import { sh } from '../../domain/ssh/shell.js';
import type { Host } from '../support/lab.js';
import { problemOf, startRelay, targetOf, untilExists, type useSsh } from './harness.js';

const SHELL_TEXT = `a b'"$(touch /tmp/ran)\`touch /tmp/ran\`;*\\n\n-rf &`;

export function commandTests({ lab, newWorker }: ReturnType<typeof useSsh>) {
  let host: Host;
  const on = <T>(work: (remote: Remote) => Promise<T>, user = 'root') =>
    newWorker().withHost(targetOf(host, { user }), work);

  beforeAll(async () => {
    host = await lab().startHost();
  });

  test('a script gives its status and both streams, and stops at its first failure', async () => {
    const result = await on((remote) => remote.run('printf out; printf err >&2; (exit 7); echo never'));
    expect(result).toMatchObject({ status: 7, stdout: 'out', stderr: 'err' });
  });

  test('a command that reads stdin does not swallow the rest of the script', async () => {
    expect((await on((remote) => remote.run('cat\necho after'))).stdout).toBe('after\n');
  });

  test('shell text in a word, a variable or a path stays text', async () => {
    await on(async (remote) => {
      const { stdout } = await remote.run(sh`printf '%s|%s' ${SHELL_TEXT} "$VALUE"`, { env: { VALUE: SHELL_TEXT } });
      expect(stdout).toBe(`${SHELL_TEXT}|${SHELL_TEXT}`);
      await remote.writeFile(`/srv/${SHELL_TEXT}`, SHELL_TEXT);
      expect(String(await remote.readFile(`/srv/${SHELL_TEXT}`))).toBe(SHELL_TEXT);
      const detached = await remote.runDetached({
        name: 'text',
        key: 'a $(touch /tmp/ran)',
        script: sh`printf %s ${SHELL_TEXT}`,
      });
      expect(detached).toEqual({ status: 0, output: SHELL_TEXT, key: 'a $(touch /tmp/ran)' });
    });
    expect((await host.attempt('test -e /tmp/ran')).code).toBe(1);
  });

  test('a packed script keeps its text, stops at its first failure, and may not unpack to any size', async () => {
    const packed = (script: string) => on((remote) => checkPacked(remote, script, { what: 'Looking' }));
    expect(await packed(sh`printf %s ${SHELL_TEXT}`)).toBe(`${SHELL_TEXT}\n`);
    await expect(packed('echo why >&2; (exit 7); echo never')).rejects.toThrow(/Looking failed with status 7:\nwhy$/);
    await expect(packed('yes | head -c 34000000')).rejects.toThrow('over 32 MiB');
  });

  test('login scripts that print leave files and results as they are, byte for byte', async () => {
    await host.addUser('chatty', { sudo: 'passwordless', shell: '/bin/bash' });
    await host.writeFile('/home/chatty/.bashrc', 'printf Welcome; echo warning >&2; trap "echo bye" EXIT\n');
    const content = randomBytes(300_000);
    await on(async (remote) => {
      expect(await remote.run('id -u')).toMatchObject({ status: 0, stdout: '0\n', stderr: '' });
      await remote.writeFile('/etc/binary', content);
      expect((await remote.readFile('/etc/binary'))?.equals(content)).toBe(true);
    }, 'chatty');
  });

  test('a login shell that is not POSIX never sees the script', async () => {
    await host.run('apt-get update && apt-get install -y --no-install-recommends fish');
    await host.addUser('angler', { sudo: 'passwordless', shell: '/usr/bin/fish' });
    const result = await on(
      (remote) => remote.run('a=$(cat); if [ "$a" ]; then echo "$a"; fi', { stdin: 'data' }),
      'angler',
    );
    expect(result.stdout).toBe('data\n');
  });

  test('a file is written only when it differs, and keeps its owner, mode and links', async () => {
    await host.run('echo old >/etc/real; chmod 640 /etc/real; chown nobody /etc/real; ln -s real /etc/link');
    await on(async (remote) => {
      expect(await remote.readFile('/etc/new/file')).toBeUndefined();
      expect(await remote.writeFile('/etc/new/file', '')).toBe(true);
      expect(await remote.writeFile('/etc/link', 'new')).toBe(true);
      const before = await host.run('stat -c "%i %y" /etc/real');
      expect(await remote.writeFile('/etc/link', 'new')).toBe(false);
      expect(await host.run('stat -c "%i %y" /etc/real')).toBe(before);
      expect(await host.run('cat /etc/real; stat -c " %a %U" /etc/real /etc/new/file')).toBe(
        'new 640 nobody\n 644 root\n',
      );
      expect(await remote.writeFile('/etc/link', 'new', { mode: 0o600 })).toBe(true);
      expect(await host.run('stat -c %a /etc/real')).toBe('600\n');
    });
  });

  test('a large file streams both ways, and a broken upload leaves the old file', async () => {
    const content = randomBytes(12 * 2 ** 20);
    const transfer = { sha256: createHash('sha256').update(content).digest('hex'), size: content.length };
    await on(async (remote) => {
      expect(await remote.upload('/var/big/file', Readable.from([content]))).toEqual(transfer);
      const breaking = Readable.from(
        (async function* () {
          yield Buffer.from('start');
          throw new Error('disk gone');
        })(),
      );
      await expect(remote.upload('/var/big/file', breaking)).rejects.toThrow('disk gone');
      const sink = new PassThrough();
      const [copy, result] = await Promise.all([buffer(sink), remote.download('/var/big/file', sink)]);
      expect([copy.equals(content), result]).toEqual([true, transfer]);
      await expect(remote.download('/var/big/none', new PassThrough())).rejects.toThrow(
        /Downloading \/var\/big\/none failed/,
      );
    });
    expect(await host.run('ls /var/big')).toBe('file\n');
  });

  test('a tunnel reaches what the host reaches, and TLS through it is verified', async () => {
    const authority = await createAuthority('test');
    const { cert, key } = await issueServerCertificate(authority, ['127.0.0.1']);
    const server = createServer({ cert, key }, (_request, response) => response.end('through'));
    await once(server.listen(0, lab().segment.gateway), 'listening');
    const { port } = server.address() as AddressInfo;
    await on(async (remote) => {
      expect(String((await once(await remote.tunnel('127.0.0.1', 22), 'data'))[0])).toMatch(/^SSH-2.0/);
      expect(await problemOf(remote.tunnel('127.0.0.1', 9))).toMatchObject({ reason: 'TunnelFailed' });
      const fetch = async (name: string) => {
        const request = get(`https://${name}/`, {
          ca: authority.cert,
          agent: httpsAgentOver(() => remote.tunnel(lab().segment.gateway, port)),
        });
        return text((await once(request, 'response'))[0]);
      };
      expect(await fetch('127.0.0.1')).toBe('through');
      await expect(fetch('other.invalid')).rejects.toThrow(/altnames/);
    }).finally(() => server.close());
  });

  test('a failure names the node and shows its output without secrets or control characters', async () => {
    const problem = await on((remote) => {
      remote.conceal('hunter2!');
      const script = String.raw`printf 'hunter2! abcdef.0123456789abcdef http://u:pw@proxy \033[2J' >&2; exit 3`;
      return problemOf(remote.check(script, { what: 'Joining' }));
    });
    expect(problem.message).toBe(
      `edge/${host.name}: Joining failed with status 3:\n[redacted] [redacted] http://[redacted]@proxy \\u001b[2J`,
    );
  });

  test('a command with no exit status, or past its deadline, is never a success', async () => {
    await on(async (remote) => {
      expect(await problemOf(remote.run('kill -9 $$'))).toMatchObject({ remedy: 'retry', reason: 'SshConnectionLost' });
      expect(await problemOf(remote.run('sleep 5', { timeoutMs: 50 }))).toMatchObject({ reason: 'CommandTimedOut' });
    });
  });

  const gated = (name: string) => ({
    name,
    script: `echo run >>/tmp/${name}.runs; echo working; until [ -e /tmp/${name}.go ]; do sleep 0.1; done; echo done; exit 5`,
  });

  test('when the link goes silent, the command goes on and the next attempt takes its result', async () => {
    const relay = await startRelay(host);
    const target = targetOf(host, { port: relay.port }, { address: '127.0.0.1' });
    const first = problemOf(
      newWorker({ keepaliveMs: 1000 }).withHost(target, (remote) => remote.runDetached(gated('link'))),
    );
    await untilExists(host, '/tmp/link.runs');
    relay.freeze();
    expect(await first).toMatchObject({ reason: 'SshConnectionLost', message: expect.stringContaining('Keepalive') });
    relay.close();
    await host.run('touch /tmp/link.go');
    await untilExists(host, '/var/lib/metalflow/commands/link/latest/status');
    expect(await on((remote) => remote.runDetached(gated('link')))).toMatchObject({
      status: 5,
      output: 'working\ndone\n',
    });
    expect(await host.readFile('/tmp/link.runs')).toBe('run\n');
    expect(await on((remote) => remote.awaitDetached('link'))).toBeUndefined();
    await on((remote) => remote.runDetached(gated('link')));
    expect(await host.readFile('/tmp/link.runs')).toBe('run\nrun\n');
  });

  test('overlapping attempts share one run, and another command waits its turn', async () => {
    const attempt = (command: { name: string; script: string }) => {
      let onProgress = () => {};
      const isWaiting = new Promise<void>((resolve) => (onProgress = resolve));
      return { isWaiting, result: on((remote) => remote.runDetached({ ...command, onProgress })) };
    };
    const attempts = [attempt(gated('race')), attempt(gated('race'))];
    await untilExists(host, '/tmp/race.runs');
    attempts.push(attempt({ name: 'race', script: 'test -e /tmp/race.go' }));
    await Promise.all(attempts.map(({ isWaiting }) => isWaiting));
    await host.run('touch /tmp/race.go');
    expect(await Promise.all(attempts.map(async ({ result }) => (await result).status))).toEqual([5, 5, 0]);
    expect(await host.readFile('/tmp/race.runs')).toBe('run\n');
  });

  test('secret input shows in no process list or file, and a daemon does not keep the lock', async () => {
    const script = `: sesame; cat /proc/*/cmdline >/tmp/processes 2>/dev/null || :; sleep 600 & wc -c`;
    await on(async (remote) => {
      expect(await remote.runDetached({ name: 'secret', script, stdin: 'sesame' })).toMatchObject({ output: '6\n' });
      expect(await remote.runDetached({ name: 'secret', script: 'true' })).toMatchObject({ status: 0 });
    });
    expect(await host.attempt('grep -rl sesame /var/lib/metalflow /run /tmp')).toMatchObject({ stdout: '' });
  });

  test('under systemd a detached command leaves the login, whose processes may be killed at its end', async () => {
    const target = targetOf(await lab().startHost({ systemd: true }));
    const command = { name: 'scope', script: 'cat /proc/self/cgroup -', stdin: 'input' };
    const { output } = await newWorker().withHost(target, (remote) => remote.runDetached(command));
    expect(output).toMatch(/\/run-\w+\.scope\n[^]*input$/);
  });

  test('a run that a reboot cut off has no result, and a kept connection that died is replaced', async () => {
    const worker = newWorker();
    const cutOff = problemOf(on((remote) => remote.runDetached(gated('boot'))));
    await worker.withHost(targetOf(host), async () => {});
    await untilExists(host, '/tmp/boot.runs');
    await host.restart();
    expect(await cutOff).toMatchObject({ remedy: 'retry' });
    expect(await worker.withHost(targetOf(host), (remote) => remote.awaitDetached('boot'))).toBeUndefined();
  });
}
