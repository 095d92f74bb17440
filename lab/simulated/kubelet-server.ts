import * as x509 from '@peculiar/x509';
import { randomBytes, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import { ADMINISTRATORS, KUBELET_CLIENT } from '../../domain/kubeadm/ca/own-login.js';
import { KUBELET_SERVING, SIGNING_REQUESTS } from '../../domain/kubeadm/gate/serving-certificates.js';
import { internalIpOf, NODES } from '../../domain/resource/builtin.js';
import type { SimulatedCluster } from './cluster.js';
import { isBound } from './logins.js';
import type { SimulatedMachine } from './machine.js';
import { apiAcceptsKubelet, kubeletAccepts, noteIssuers, signingCasOf } from './trust.js';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
/** A simulated second cannot wait for cryptography, so a node's request is made as it joins or moves. */
const requestPathOf = (address: string): string => `/var/lib/kubelet/pki/kubelet-server-${address}.csr`;
export const SERVING_CERTIFICATE = '/var/lib/kubelet/pki/kubelet-server-current.pem';

/** As PEM, with the subject that a kubelet uses. */
export async function servingRequestFor(node: string, hosts: string[]): Promise<string> {
  const names = hosts.map((value) => ({ type: isIP(value) ? ('ip' as const) : ('dns' as const), value }));
  const request = await x509.Pkcs10CertificateRequestGenerator.create({
    name: `O=system:nodes, CN=system:node:${node}`,
    keys: await webcrypto.subtle.generateKey(ALGORITHM, false, ['sign', 'verify']),
    signingAlgorithm: ALGORITHM,
    extensions: [new x509.SubjectAlternativeNameExtension(names)],
  });
  return request.toString('pem');
}

export async function prepareServingRequest(machine: SimulatedMachine, name: string): Promise<void> {
  machine.write(requestPathOf(machine.address), await servingRequestFor(name, [name, machine.address]));
}

const asksForCertificate = ({ kubelet }: SimulatedMachine): boolean =>
  kubelet.config.includes('serverTLSBootstrap: true');

/** A kubelet with no serving certificate asks for one, and the controller manager signs it once it is approved. */
export function followServingRequest(cluster: SimulatedCluster, machine: SimulatedMachine, name: string): void {
  if (!asksForCertificate(machine) || machine.files.has(SERVING_CERTIFICATE)) return;
  const { objects } = cluster;
  const { address = machine.address } = cluster.heartbeats.get(name) ?? {};
  const [username, request] = [`system:node:${name}`, btoa(machine.text(requestPathOf(address)) ?? '')];
  const own = objects
    .list(SIGNING_REQUESTS)
    .find(({ spec, status }) => spec.request === request && !status?.certificate);
  const signer = cluster.leaderOf('kube-controller-manager');
  if (!own) {
    const spec = { signerName: KUBELET_SERVING, username, groups: ['system:nodes'], request };
    objects.put(SIGNING_REQUESTS, { metadata: { name: `csr-${randomBytes(3).toString('hex')}` }, spec });
  } else if (own.status?.conditions?.length && signer) {
    objects.patch(SIGNING_REQUESTS, own.metadata, { status: { certificate: btoa('signed') } });
    machine.write(SERVING_CERTIFICATE, 'signed');
    noteIssuers(machine, {
      'kubelet-server': signingCasOf(signer, signer.pods.get('kube-controller-manager')?.config ?? '')[0],
    });
  }
}

/** What keeps an API server from this node's kubelet, in the real one's words. */
export function whyKubeletIsSilent(cluster: SimulatedCluster, name: string): string | undefined {
  // After a swap, the dead host has the node's name too.
  const namesakes = cluster.machines.filter(({ member }) => member?.name === name);
  const node = cluster.objects.get(NODES, { name });
  const machine = namesakes.find(({ address }) => node && address === internalIpOf(node)) ?? namesakes[0];
  const listens =
    machine?.isOn &&
    machine.kubelet.answers(cluster.site.now) &&
    !machine.kubelet.config.includes('enableServer: false');
  if (!machine || !listens || cluster.closedKubelets.has(name)) return 'connect: connection refused';
  const servers = cluster.machines.filter((each) => each.serves('kube-apiserver'));
  if (!servers.every((server) => kubeletAccepts(machine, server))) return 'Unauthorized';
  if (!isBound(cluster, [KUBELET_CLIENT, ADMINISTRATORS])) return `Forbidden (user=${KUBELET_CLIENT})`;
  if (asksForCertificate(machine)) {
    if (!machine.files.has(SERVING_CERTIFICATE)) return 'remote error: tls: internal error';
    return servers.every((server) => apiAcceptsKubelet(server, machine))
      ? undefined
      : 'x509: certificate signed by unknown authority';
  }
  const verifies = cluster.machines.some(({ pods }) =>
    pods.get('kube-apiserver')?.config.includes('--kubelet-certificate-authority='),
  );
  return verifies
    ? "tls: failed to verify certificate: x509: cannot validate certificate because it doesn't contain any IP SANs"
    : undefined;
}
