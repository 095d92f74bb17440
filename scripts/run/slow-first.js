// On a new machine Jest knows no durations, and would leave these long but small files for the end.
import Sequencer from '@jest/test-sequencer';

const SLOW =
  /test\/(kubeadm\/(gate|install|patching|production|running-cluster)|faults\/kubeadm-\w+|fleet\/workflows|worker\/fault-sample|ssh\/real-hosts|stack\/up-and-down)\.test/;

export default class SlowFirst extends Sequencer {
  async sort(tests) {
    const isSlow = ({ path }) => Number(SLOW.test(path));
    return (await super.sort(tests)).toSorted((a, b) => isSlow(b) - isSlow(a));
  }
}
