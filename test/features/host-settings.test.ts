import { INSTALLERS } from '../../domain/installers/index.js';
import { checkProvisioning } from '../../domain/provisioning/parse.js';
import { CASES } from '../golden/cases.js';

const { provisioning } = CASES.bare;
const inPool = (pool) => ({ pools: { video: pool }, workers: [{ 'w-1': { address: '192.0.2.31', pool: 'video' } }] });
const issuesOf = (spec) =>
  (checkProvisioning({ ...provisioning, spec: { ...provisioning.spec, ...spec } }, INSTALLERS).issues ?? []).map(
    ({ path, message }) => `${path.join('.')}: ${message}`,
  );

test.each([
  [{ os: { sysctls: { 'net.ipv4.ip_forward': 0 } } }, /os.sysctls.net.ipv4.ip_forward: must be 1/],
  [
    inPool({ os: { sysctls: { 'fs.inotify.max_user_watches': '8192' } } }),
    /pools.video.os.sysctls.*: must be at least/,
  ],
  [{ os: { sysctls: { 'vm/../../../etc/passwd': '1' } } }, /name of a sysctl/],
  [{ os: { sysctls: { 'vm.swappiness': '1\nkernel.panic = 0' } } }, /one line/],
  [{ os: { kernelArgs: ['quiet"; reboot; "'] } }, /kernelArgs.0: must be one argument/],
  [{ os: { kernelArgs: ['cgroup_disable=memory'] } }, /from running Kubernetes/],
  [{ os: { hugepages: { '2M': 1 } } }, /page size, such as 2Mi/],
  [{ os: { timeServers: ['a.example\nNTP=b'] } }, /timeServers.0/],
  [inPool({ os: { patchLevel: '2027-01' } }), /pools.video.os.*patchLevel/],
  [inPool({ kubelet: { cgroupDriver: 'cgroupfs' } }), /pools.video.kubelet.cgroupDriver/],
  [{ ...inPool({}), pools: { audio: {} } }, /w-1.pool: .*audio/],
  [{ pools: { video: {} }, kubeadm: undefined }, /pools: .*kubeadm/],
])('%j is refused', (spec, issue) => {
  expect(issuesOf(spec)).toEqual([expect.stringMatching(issue)]);
});

test('a sysctl may be a number, or spell out what Kubernetes needs', () => {
  expect(
    issuesOf({ os: { sysctls: { 'net.ipv4.ip_forward': 1, 'net.ipv4.ip_local_port_range': '32768  60999' } } }),
  ).toEqual([]);
});
