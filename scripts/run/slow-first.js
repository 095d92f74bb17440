// On a new machine Jest knows no durations, and would leave these long but small files for the end.
import Sequencer from '@jest/test-sequencer';

/** The longest first, but with those that have several masters far apart, since each of them fills a core. */
const CLUSTER = [
  ...['masters', 'adopt-pair', 'three-minors', 'gate', 'growth', 'production', 'one-node', 'containerd', 'upgrade'],
  ...['pod-traffic', 'adopt-trio', 'lifecycle', 'moved-pair', 'hardening', 'sites', 'remedies', 'swap', 'health'],
  ...['outside-programs', 'consent', 'kud-job'],
];
const SLOW =
  /test\/(kubeadm\/(gate-\w+|install|patching|planner-properties|running-cluster)|faults\/(kubeadm-\w+|no-false-alarm)|fleet\/workflows|health\/checks|vino\/lifecycle|ssh\/real-hosts)(\.slow)?\.test/;

function rankOf({ path }) {
  const index = CLUSTER.findIndex((name) => path.endsWith(`/test/cluster/${name}.test.ts`));
  if (index >= 0) return index;
  return SLOW.test(path) ? 0 : CLUSTER.length;
}

export default class SlowFirst extends Sequencer {
  async sort(tests) {
    return (await super.sort(tests)).toSorted((a, b) => rankOf(a) - rankOf(b));
  }
}
