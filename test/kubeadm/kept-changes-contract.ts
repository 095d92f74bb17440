import { readReport } from '../../activities/kubeadm/node-access.js';
import { eventually } from '../support/eventually.js';

export const FOLDER = '/etc/contract';

/** `present` gives the host and the node of the test that is running. */
export function helpersFor(present) {
  const order = { digest: 'd1', request: 'r1', order: 7, seconds: 600 };
  return {
    until: (check) => eventually(check, { timeoutMs: 300_000, pause: () => present().host.clock.sleep(1) }),
    report: () => readReport(present().host, present().node),
    text: async (path) => (await present().host.os.files.read(path))?.toString(),
    keep(component, paths, more = {}) {
      const readers = component === 'kubelet' ? [{ process: 'kubelet' }] : [];
      return present().host.changes.keep({ ...order, component, paths, readers, ...more });
    },
  };
}

/** How a host keeps files and puts them back. This needs systemd, and no Kubernetes. */
export function testKeptChanges(contract, { keep, report, text, until }) {
  contract(
    'kept files come back, and a second keep does not replace the first copies',
    async ({ os: { files }, changes }) => {
      const paths = [`${FOLDER}/old`, `${FOLDER}/new`];
      await files.write(paths[0], 'old');
      await keep('host', paths);
      for (const path of paths) await files.write(path, 'new');
      await keep('host', paths);
      await expect(keep('host', paths, { digest: 'd2' })).rejects.toThrow('has not been put back');
      await changes.confirm('host');
      expect((await report()).changes).toMatchObject([
        { component: 'host', state: 'passed', digest: 'd1', request: 'r1', order: 7, replaced: paths },
      ]);

      await changes.putBack('host', "it's\nbroken");
      expect([await text(paths[0]), await text(paths[1])]).toEqual(['old', undefined]);
      expect((await report()).changes).toMatchObject([{ state: 'failed', cause: "it's\nbroken", replaced: [] }]);
      await changes.forget('host');
      expect((await report()).changes).toEqual([]);
    },
  );

  contract(
    'the timer puts back only what is not confirmed, and a second expiry is a failure',
    async ({ os: { files }, changes }) => {
      const [open, confirmed] = [`${FOLDER}/open`, `${FOLDER}/confirmed`];
      const stateOfChange = async () => (await report()).changes.find(({ component }) => component === 'host').state;
      await keep('kubeProxy', [confirmed], { seconds: 10 });
      await files.write(confirmed, 'new');
      await changes.confirm('kubeProxy');
      for (const state of ['expired', 'failed']) {
        await keep('host', [open], { seconds: 10 });
        await files.write(open, 'new');
        await until(async () => expect(await stateOfChange()).toBe(state));
        await changes.confirm('host');
        expect([await text(open), await text(confirmed), await stateOfChange()]).toEqual([undefined, 'new', state]);
      }
      await changes.settle((await report()).configured ?? '');
      expect((await report()).changes).toEqual([]);
    },
  );

  contract('what is written after the timer has fired is put back too', async ({ os: { files }, changes }) => {
    const path = `${FOLDER}/late`;
    await keep('host', [path], { seconds: 1 });
    await until(async () => expect((await report()).changes).toMatchObject([{ state: 'expired' }]));
    await files.write(path, 'new');
    await changes.putBack('host', 'broken');
    expect([await text(path), (await report()).changes]).toMatchObject([
      undefined,
      [{ state: 'failed', cause: 'broken' }],
    ]);
    await changes.forget('host');
  });
}
