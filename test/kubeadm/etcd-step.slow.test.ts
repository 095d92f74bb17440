import { manifestPath } from '../../domain/node/paths.js';
import { useSimulatedSite } from '../support/simulated.js';

const { site, running } = useSimulatedSite();

const onVersion = (version) => (spec) => (spec.kubeadm.version = version);
const pin = (imageTag) => (spec) =>
  (spec.kubeadm.config.ClusterConfiguration.etcd = imageTag && { local: { imageTag } });
const etcdStarts = () =>
  site.journal.filter(({ event }) => event === 'start etcd').map(({ config }) => /etcd:(\S+)/.exec(config)[1]);

test('every master takes etcd 3.5.26 before any takes 3.6', async () => {
  const cluster = await running(['cp-1', 'cp-2', 'cp-3'], onVersion('1.33.4'));
  await cluster.edit(onVersion('1.34.3'));
  await cluster.reaches('Ready');
  // 3.6 starts with each master's new control plane, and again with its new kubelet.
  expect(etcdStarts()).toEqual([...Array(3).fill('3.5.26-0'), ...Array(6).fill('3.6.5-0')]);
  expect(await cluster.diff()).toEqual([]);
});

test('the step comes after settings of the same edit, which put the older etcd back', async () => {
  const cluster = await running(['cp-1'], (spec) => [onVersion('1.33.4'), pin('3.5.26-0')].map((edit) => edit(spec)));
  await cluster.edit((spec) => [onVersion('1.34.3'), pin(undefined)].map((edit) => edit(spec)));
  await cluster.reaches('Ready');
  expect(etcdStarts().slice(-3)).toEqual(['3.5.26-0', '3.6.5-0', '3.6.5-0']);
});

test('a pin that is removed takes the step too, and one that would skip a minor version is refused', async () => {
  const cluster = await running(['cp-1'], pin('3.5.16-0'));
  await cluster.edit(pin('3.7.0-0'));
  expect((await cluster.reaches('EtcdUpgradeNeeded')).state.message).toContain('imageTag to 3.6.11-0');
  await cluster.edit(pin(undefined));
  await cluster.reaches('Ready');
  expect(etcdStarts()).toEqual(['3.5.26-0', '3.6.5-0']);
});

test('a step that one master does not survive is taken back there, is no drift on the others, and ends after a retry', async () => {
  const cluster = await running(['cp-1', 'cp-2', 'cp-3'], onVersion('1.33.4'));
  const when = (config, node) => node === 'cp-2' && config.includes('3.5.26');
  site.faults.push({ process: 'etcd', when, effect: 'exits', words: 'bad disk' });
  await cluster.edit(onVersion('1.34.3'));
  expect((await cluster.reaches('UpgradeRolledBack')).state.message).toMatch(
    /^cp-2 did not work with etcd[^]*bad disk/,
  );
  const tags = Object.values(cluster.hosts).map((host) => /etcd:(\S+)/.exec(host.text(manifestPath('etcd')))[1]);
  expect([tags, await cluster.diff()]).toEqual([['3.5.26-0', '3.5.21-0', '3.5.21-0'], []]);

  site.faults.pop();
  await cluster.lookAgain();
  expect((await cluster.reaches('Ready', { pass: ['UpgradeRolledBack'] })).kubeadm.version).toBe('1.34.3');
});
