import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type ApiAccess, isApiServerReady } from './api-server.js';
import { Service } from './service.js';

// etcd has no port: its sockets lie in the stack's private folder. It wants their names in the form host:port.
const CLIENT_SOCKET = 'etcd-client:0';
const PEER_SOCKET = 'etcd-peer:0';

const CONTROLLERS = ['garbagecollector', 'job', 'namespace', 'ttl-after-finished', 'daemonset', 'disruption'];

export function etcdService(program: string, folder: string, durable: boolean): Service {
  return new Service({
    name: 'etcd',
    folder,
    prepare: async () => {
      for (const socket of [CLIENT_SOCKET, PEER_SOCKET]) await rm(join(folder, socket), { force: true });
    },
    command: [
      program,
      '--data-dir=etcd',
      `--listen-client-urls=unix://${CLIENT_SOCKET}`,
      `--advertise-client-urls=unix://${CLIENT_SOCKET}`,
      `--listen-peer-urls=unix://${PEER_SOCKET}`,
      `--initial-advertise-peer-urls=unix://${PEER_SOCKET}`,
      `--initial-cluster=default=unix://${PEER_SOCKET}`,
      '--enable-grpc-gateway=false',
      // Without it, etcd 3.4 lets lists at a recent revision time out and sends quiet watches no bookmarks.
      '--experimental-watch-progress-notify-interval=1s',
      ...(durable ? [] : ['--unsafe-no-fsync']),
    ],
  });
}

export function apiServerService(program: string, folder: string, access: ApiAccess, flags: string[]): Service {
  return new Service({
    name: 'kube-apiserver',
    folder,
    isReady: () => isApiServerReady(access),
    command: [
      program,
      `--etcd-servers=unix://${CLIENT_SOCKET}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      `--secure-port=${new URL(access.url).port}`,
      '--endpoint-reconciler-type=none',
      '--service-cluster-ip-range=10.96.0.0/16',
      '--tls-cert-file=credentials/server.crt',
      '--tls-private-key-file=credentials/server.key',
      '--client-ca-file=credentials/ca.crt',
      '--token-auth-file=credentials/tokens.csv',
      '--anonymous-auth=false',
      '--authorization-mode=RBAC',
      '--service-account-issuer=https://kubernetes.default.svc',
      '--service-account-key-file=credentials/service-accounts.key',
      '--service-account-signing-key-file=credentials/service-accounts.key',
      '--disable-admission-plugins=ServiceAccount',
      // As on OpenShift, so that RBAC that works here works there.
      '--enable-admission-plugins=OwnerReferencesPermissionEnforcement',
      '--allow-privileged=true',
      '--enable-priority-and-fairness=false',
      '--profiling=false',
      ...flags,
    ],
  });
}

export function controllerManagerService(program: string, folder: string): Service {
  return new Service({
    name: 'kube-controller-manager',
    folder,
    command: [
      program,
      '--kubeconfig=kubeconfig',
      `--controllers=${CONTROLLERS.join(',')}`,
      '--leader-elect=false',
      '--secure-port=0',
      '--kube-api-qps=200',
      '--kube-api-burst=400',
    ],
  });
}
