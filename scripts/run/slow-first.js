// On a new machine Jest knows no durations, and would leave these long but small files for the end.
import Sequencer from '@jest/test-sequencer';

const SLOW =
  /test\/(kubeadm\/(gate-\w+|install|patching|planner-properties|running-cluster)|cluster\/((adopt|ca|moved)-[\w-]+|containerd|gate|growth|lifecycle|masters|one-node|production|remedies|sites|swap|upgrade)|faults\/(kubeadm-\w+|no-false-alarm)|fleet\/workflows|health\/checks|vino\/lifecycle|ssh\/real-hosts)(\.slow)?\.test/;

export default class SlowFirst extends Sequencer {
  async sort(tests) {
    const isSlow = ({ path }) => Number(SLOW.test(path));
    return (await super.sort(tests)).toSorted((a, b) => isSlow(b) - isSlow(a));
  }
}
