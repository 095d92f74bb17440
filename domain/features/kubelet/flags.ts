import type { NodeContext } from '../../node/context.js';
import { file, type FileItem } from '../../node/items.js';
import { KUBELET_FLAGS } from '../../node/paths.js';
import type { Document } from '../../resource/documents.js';

const FLAG_FILES = [KUBELET_FLAGS, '/etc/default/kubelet'];
// An upgrade changes or drops these, and a newer kubelet refuses the old ones.
const KUBEADMS_OWN = /--(container-runtime-endpoint|pod-infra-container-image)=[^\s"]*/g;

function flagsIn(text: string): Document {
  const words = text.replace(/^\s*#.*/gm, '').replace(KUBEADMS_OWN, '');
  const flags = words.matchAll(/(--?[a-z][-\w]*)(?:[= ]([^-\s"'][^\s"']*))?/g);
  return Object.fromEntries([...flags].map(([, name = '', value = 'true']) => [name, value]));
}

/** The flags depend on the settings at the time of the join, so they are held to what the install left. */
export function renderFlags(node: NodeContext): FileItem[] {
  return FLAG_FILES.map((path) => {
    const [installed, present] = [node.readAsInstalled(path), node.read(path)];
    const ofToday = (flag: string, name: string): string =>
      present === undefined ? flag : (present.match(KUBEADMS_OWN)?.find((each) => each.startsWith(`--${name}=`)) ?? '');
    const content = installed === null ? present && '' : installed?.replace(KUBEADMS_OWN, ofToday);
    return file(path, content, {
      component: 'kubelet',
      readBy: ['kubelet'],
      repair: 'onRequest',
      subject: 'kubelet',
      settingsIn: flagsIn,
    });
  });
}
