import { gzipSync } from 'node:zlib';
import { identifyEditedHost } from '../../activities/kubeadm/look/edited-addresses.js';
import { bringPackages } from '../../activities/software/bring-packages.js';
import { refuseForeignHost } from '../../client/cluster/on-nodes.js';
import { Problem } from '../../domain/resource/problem.js';

const node = { name: 'w-1', address: '192.0.2.9' };
const provisioning = {
  metadata: { namespace: 'default', name: 'shop', uid: 'shop' },
  spec: {},
  status: { installer: 'kubeadm', kubeadm: { identity: 'ca' } },
};

/** It answers every script with the report of w-1's disk, on hardware with this UUID. */
function hostWith(uuid) {
  const foundation = { podSubnet: '', serviceSubnet: '', network: '' };
  const fields = {
    uuid,
    'member.json': JSON.stringify({ name: node.name, ip: node.address, controlPlane: false, foundation }),
    'hardware.json': JSON.stringify({ uuid: 'original', macs: [], otherDevices: [] }),
  };
  const lines = Object.entries(fields).map(([name, value]) => `${name} ${btoa(value)}`);
  return {
    check: () => Promise.resolve(''),
    run: () => Promise.resolve({ status: 0, bytes: gzipSync(lines.join('\n')) }),
    problem: (remedy, reason, message) => new Problem({ remedy, reason, message }),
  };
}

const reasonOf = (work) =>
  work.then(
    () => 'passed',
    (error) => error.reason ?? error,
  );

test.each([
  ['the original', 'original', undefined, 'passed'],
  ['a clone', 'copy', undefined, 'HostCloned'],
  ['a clone that has enrolled', 'copy', {}, 'HostCloned'],
  ['a disk in an enrolled machine that a person has trusted', 'copy', { trusted: true }, 'passed'],
])('exec on %s', async (_title, uuid, spec, outcome) => {
  const api = { get: () => Promise.resolve({ spec }) };
  const row = { ...node, enrolledHost: spec && 'host-1' };
  expect(await reasonOf(refuseForeignHost(api, hostWith(uuid), row, provisioning))).toBe(outcome);
});

test("a Software waits while a clone has its node's address", async () => {
  const order = { target: { node: node.name, address: node.address }, wishes: [], allowed: [], provisioning };
  expect(await reasonOf(bringPackages(hostWith('original'), order))).toBe('passed');
  await expect(bringPackages(hostWith('copy'), order)).rejects.toMatchObject({ remedy: 'wait', reason: 'HostCloned' });
});

test.each([
  ['that is dialled', {}, 'HostReplaced'],
  ['that calls home', { enrolledHost: 'host-1' }, 'WrongHost'],
  ['that calls home, whose successor has a hostKey', { enrolledHost: 'host-1', hostKey: 'key' }, 'HostReplaced'],
])('a blank machine at the edited address of a node %s', async (_title, row, outcome) => {
  const blank = { node: { report: async () => ({ system: { machineId: 'blank' } }) } };
  const hosts = { withHost: (_target, work) => work(blank) };
  const cluster = { name: 'shop', revision: provisioning.metadata, ssh: {}, hosts };
  expect(await reasonOf(identifyEditedHost(cluster, { ...node, previousAddress: '192.0.2.8', ...row }))).toBe(outcome);
});
