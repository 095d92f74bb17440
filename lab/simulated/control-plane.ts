import { manifestPath, PATHS, STATIC_PODS } from '../../domain/node/paths.js';
import type { HostCalls } from './calls.js';
import type { SimulatedMachine } from './machine.js';

export const YEAR_MS = 365 * 86_400_000;
const [ATTEMPT, FAILED] = [`${PATHS.replacement}/attempt`, `${PATHS.replacement}/failed`];
const SERVERS = STATIC_PODS.filter((pod) => pod !== 'etcd');
const STARTING_SECONDS = 4;

export function controlPlaneOf(
  machine: SimulatedMachine,
): Pick<HostCalls['kubeadm'], 'renewCertificates' | 'restartPods' | 'replaceControlPlane'> {
  const { site } = machine;
  const startWith = (pods: string[], manifestOf: (pod: string) => string): void => {
    for (const pod of pods) {
      machine.write(manifestPath(pod), manifestOf(pod));
      machine.pods.delete(pod);
    }
    machine.kubelet.start(site.now);
    site.advance(STARTING_SECONDS);
  };
  return {
    restartPods: (pods) => machine.restartPods(pods),
    renewCertificates() {
      machine.note('kubeadm certs renew');
      machine.certificatesEndAt = Date.now() + YEAR_MS;
      machine.restartPods(STATIC_PODS);
    },
    replaceControlPlane({ attempt, manifests, seconds }) {
      if (machine.text(ATTEMPT) === attempt) return machine.text(FAILED);
      machine.remove(PATHS.replacement);
      machine.write(ATTEMPT, attempt);
      machine.note('replace the control plane');
      machine.certificatesEndAt = Date.now() + YEAR_MS;
      const old = new Map(STATIC_PODS.map((pod) => [pod, machine.text(manifestPath(pod)) ?? '']));
      for (const pods of [['etcd'], SERVERS]) {
        startWith(pods, (pod) => manifests[manifestPath(pod)] ?? old.get(pod) ?? '');
        const isDown = (pod: string): boolean => !machine.serves(pod);
        for (const end = site.now + seconds; pods.some(isDown) && site.now < end;) {
          if (pods.some((pod) => machine.pods.get(pod)?.fault?.effect === 'exits')) break;
          site.advance(STARTING_SECONDS);
        }
        const failed = pods.find(isDown);
        if (!failed) continue;
        machine.write(FAILED, `${failed} did not come up. It said:\n${machine.pods.get(failed)?.lastLog}`);
        startWith(pods, (pod) => old.get(pod) ?? '');
        break;
      }
      return machine.text(FAILED);
    },
  };
}
