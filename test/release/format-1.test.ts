import { FORMAT_1 } from '../../scripts/release/build.js';
import { nodeList } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { story } from '../support/story.js';
import { expectNoDrift } from './drift.js';
import { hold, installCalls, letGo, SLOWLY, untilHeld } from './hosts.js';
import { kubeadmSpec, named, provisioning, PROVISIONINGS } from './objects.js';
import { asManifests } from './state-folder.js';
import { Takeover, WAIT } from './takeover.js';

describeWithKubernetesLab('today’s code, on what the first release has stored', () => {
  const site = useKubernetesLab();
  const chapter = story();
  let takeover, m, solo, edge;
  beforeAll(() => void ({ m } = takeover = new Takeover(FORMAT_1)));
  afterAll(() => takeover.stop());

  chapter('the release builds one cluster, and is in the middle of `kubeadm init` for another', async () => {
    [solo] = await takeover.start(site(), 1);
    await hold(solo, 'kubeadm', '^init --config');
    await m.apply([provisioning('half', { masters: nodeList({ solo }), kubeadm: kubeadmSpec(site()) })]);
    const nodes = { masters: nodeList({ cp: takeover.cp }), workers: nodeList({ 'w-1': takeover.worker }) };
    edge = provisioning('edge', { ...nodes, kubeadm: kubeadmSpec(site()) });
    await m.apply([edge], ...WAIT);
    await takeover.finishWork();
    await untilHeld(solo);
  });

  chapter('today’s code takes over, and finishes the work in flight', async () => {
    await takeover.takeOver();
    await letGo(solo);
    await takeover.expectWorkToFinish();
    await m.reaches(PROVISIONINGS, named('half'), 'Ready', SLOWLY);
    expect(await installCalls(solo)).toEqual(['init']);
    await expectNoDrift(m, 'half');
    // Its part is over, and the rest needs the processors.
    await solo.stop();
  });

  chapter('nothing is held behind a closed window, and nothing has restarted or been done twice', async () => {
    const start = new Date(Date.now() + 12 * 3_600_000).toISOString().slice(11, 16);
    edge.spec.maintenance = { windows: [{ start, duration: '1h' }] };
    await m.today(['apply', '-f', '-', ...WAIT], asManifests([edge]));
    await takeover.expectNothingRedone();
    const { conditions } = await takeover.statusOf('edge');
    expect(conditions.find(({ type }) => type === 'UpToDate')).toMatchObject({ status: 'True' });
  });

  chapter('today’s command line restores the release’s backup', () => takeover.expectBackupToRestore());
});
