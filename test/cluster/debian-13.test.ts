import { ensurePackages } from '../../adapters/os/debian/apt.js';
import { problemOf, targetOf, useSsh } from '../ssh/harness.js';
import { describeWithKubernetesLab } from '../support/lab-kubernetes.js';

describeWithKubernetesLab('Debian 13', () => {
  const { lab, newWorker } = useSsh();

  test('a wrong key is still the cause once sshd has begun to drop our connections', async () => {
    const host = await lab().startHost({ system: 'debian-13' });
    const worker = newWorker();
    const reasons = new Set();
    while (!(await host.sshdLog()).includes('drop connection'))
      reasons.add((await problemOf(worker.withHost(targetOf(host, { user: 'nobody' }), async () => {}))).reason);
    expect([...reasons]).toEqual(['SshLoginRefused']);
  });

  test("a repository with a SHA-1 signature stalls, and the message names the host's policy", async () => {
    const host = await lab().startHost({ system: 'debian-13' });
    const vendor = await lab().addRepository('vendor', { weakSignature: true });
    await vendor.add({ name: 'vendored', version: '1.0' });
    const repository = { name: 'vendor', url: vendor.url, keyUrl: vendor.keyUrl };
    const installing = newWorker().withHost(targetOf(host), (remote) =>
      ensurePackages(remote, [{ name: 'vendored' }], { repository }),
    );
    expect(await problemOf(installing)).toMatchObject({
      remedy: 'stall',
      reason: 'RepositoryKeyInvalid',
      message: expect.stringContaining("The host's policy rejects"),
    });
  });
});
