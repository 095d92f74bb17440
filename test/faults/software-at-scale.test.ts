import { connect, createServer, type Socket } from 'node:net';
import { CONFIG_MAPS, SECRETS } from '../../domain/resource/builtin.js';
import { secretData } from '../../domain/resource/secret-data.js';
import { SOFTWARES } from '../../domain/software/schema.js';
import { useInstallation } from '../support/installation.js';
import { describeWithLab, useLab } from '../support/lab.js';

const HOSTS = 2000;
const DEADLINE_MS = 30 * 60_000;

// A stand-in for a fleet: 2,000 loopback addresses of the sandbox all lead to one real sshd, whose dpkg has the package.
describeWithLab('a Software for the largest cluster', () => {
  const lab = useLab();
  const m = useInstallation();

  test(
    "works on every host once, in histories that stay far below Temporal's limits",
    async () => {
      const host = await lab().startHost();
      await host.configureSshd('MaxStartups 200');
      const addresses = Array.from(
        { length: HOSTS },
        (_, index) => `127.1.${Math.floor(index / 250)}.${(index % 250) + 1}`,
      );
      const sockets: Socket[] = [];
      const relay = createServer({ noDelay: true }, (client) => {
        const upstream = connect({ port: 22, host: host.address, noDelay: true });
        for (const socket of [client, upstream]) sockets.push(socket.on('error', () => {}));
        client.pipe(upstream).pipe(client);
      }).listen(22, '0.0.0.0');

      const ref = { namespace: await m.newNamespace(), name: 'fleet' };
      await m.api.create(SECRETS, {
        metadata: { ...ref, name: 'ssh-key-secret' },
        data: secretData({ id_rsa: lab().privateKey }),
      });
      const data = Object.fromEntries(addresses.map((address, index) => [`WORKER_w-${index}`, address]));
      await m.api.create(CONFIG_MAPS, { metadata: { ...ref, name: 'fleet-configmap' }, data });
      await m.api.create(SOFTWARES, { metadata: ref, spec: { workerSoftware: ['curl'], maxParallel: 50 } });
      try {
        const { status } = await m.reaches(SOFTWARES, ref, 'Ready', { timeoutMs: DEADLINE_MS, intervalMs: 3000 });
        await m.rests(SOFTWARES, ref);
        const lengths = (await m.histories()).map(({ history }) => history.events.length);
        expect([status.readyHostCount, sockets.length / 2]).toEqual([HOSTS, HOSTS]);
        expect(lengths.length).toBeGreaterThan(1);
        expect(Math.max(...lengths)).toBeLessThan(10_240);
      } finally {
        relay.close();
        for (const socket of sockets) socket.destroy();
      }
    },
    DEADLINE_MS + 120_000,
  );
});
