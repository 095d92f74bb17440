import { chmod, mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { type ApiAccess, installCrd, type NamedManifest } from './api-server.js';
import type { Identity } from './certificates.js';
import { loadCredentials, writeKubeconfig } from './credentials.js';
import { apiServerService, controllerManagerService, etcdService } from './kubernetes-services.js';
import { freePort } from './ports.js';
import { type StackPrograms, stackPrograms } from '../../adapters/programs/programs.js';
import type { Service } from './service.js';
import { deleteTemporalDatabase, temporalService } from './temporal-service.js';

export interface Ports {
  apiServer: number;
  temporal: number;
  webUi: number;
}

export interface StackOptions {
  /** Holds state and logs. By default a temporary folder, which `stop` removes. */
  folder?: string;
  /** Sync every write to disk, and stop gracefully. */
  durable?: boolean;
  /** Installed before the controllers start: the garbage collector takes up to 30 s to notice a later CRD. */
  crds?: NamedManifest[];
  /** Parts to leave out, for a quicker start. */
  without?: ('temporal' | 'controllers')[];
  /** Free ones by default. */
  ports?: Ports;
  programs?: StackPrograms;
  apiServerFlags?: string[];
  temporalFlags?: string[];
}

export interface Stack {
  folder: string;
  /** The path of the administrator's kubeconfig. */
  kubeconfig: string;
  temporalAddress: string;
  webUi: string;
  api: ApiAccess;
  /** The API server trusts client certificates that this has signed. */
  authority: Identity;
  apiServer: Service;
  temporal: Service;
  /** Every part, in the order of starting. */
  services: Service[];
  /** Kills Temporal and starts it again at the same address. */
  restartTemporal(options: { keepDatabase: boolean }): Promise<void>;
  stop(): Promise<void>;
}

const STOP_GRACE_MS = 5_000;

async function freePorts(): Promise<Ports> {
  return { apiServer: await freePort(), temporal: await freePort(), webUi: await freePort() };
}

/** Like Promise.all, but nothing is still starting when it fails. */
async function allFinished(tasks: Promise<void>[]): Promise<void> {
  await Promise.allSettled(tasks);
  await Promise.all(tasks);
}

async function startOn(ports: Ports, programs: StackPrograms, options: StackOptions): Promise<Stack> {
  const { durable = false, crds = [], without = [], apiServerFlags = [], temporalFlags = [] } = options;
  const folder = resolve(options.folder ?? (await mkdtemp(join(tmpdir(), 'metalflow-stack-'))));
  await mkdir(folder, { recursive: true });
  await chmod(folder, 0o700);

  const { authority, token } = await loadCredentials(join(folder, 'credentials'));
  const api = { url: `https://127.0.0.1:${ports.apiServer}`, ca: authority.cert, token };
  const kubeconfig = join(folder, 'kubeconfig');
  await writeKubeconfig(kubeconfig, api, { token });

  const etcd = etcdService(programs.etcd, folder, durable);
  const apiServer = apiServerService(programs.apiServer, folder, api, apiServerFlags);
  const controllers =
    programs.controllerManager && !without.includes('controllers')
      ? controllerManagerService(programs.controllerManager, folder)
      : undefined;
  const temporalOptions = { folder, durable, port: ports.temporal, uiPort: ports.webUi, flags: temporalFlags };
  const temporal = temporalService(programs.temporal, temporalOptions);
  const withTemporal = !without.includes('temporal');
  const services = [etcd, apiServer, ...(controllers ? [controllers] : []), ...(withTemporal ? [temporal] : [])];

  async function startKubernetes(): Promise<void> {
    await etcd.start();
    await Promise.race([apiServer.start(), etcd.untilItFails()]);
    await allFinished(crds.map((crd) => installCrd(api, crd)));
    await controllers?.start();
  }

  async function restartTemporal({ keepDatabase }: { keepDatabase: boolean }): Promise<void> {
    await temporal.kill();
    if (!keepDatabase) await deleteTemporalDatabase(folder);
    await temporal.start();
  }

  async function stop(): Promise<void> {
    for (const service of services.toReversed()) await (durable ? service.stop(STOP_GRACE_MS) : service.kill());
    if (!options.folder) await rm(folder, { recursive: true, force: true });
  }

  try {
    await allFinished([startKubernetes(), ...(withTemporal ? [temporal.start()] : [])]);
  } catch (error) {
    await Promise.all(services.map((service) => service.kill()));
    await stop();
    throw error;
  }
  const addresses = { temporalAddress: `127.0.0.1:${ports.temporal}`, webUi: `http://127.0.0.1:${ports.webUi}` };
  return { folder, kubeconfig, ...addresses, api, authority, apiServer, temporal, services, restartTemporal, stop };
}

/** Starts etcd, kube-apiserver, kube-controller-manager and Temporal on loopback. They end when this process does. */
export async function startStack(options: StackOptions = {}): Promise<Stack> {
  const programs = options.programs ?? (await stackPrograms());
  if (options.ports) return startOn(options.ports, programs, options);
  for (let attempt = 1; ; attempt++) {
    try {
      return await startOn(await freePorts(), programs, options);
    } catch (error) {
      // Another process may take a port between our look and the server's bind.
      if (attempt === 3 || !String(error).includes('address already in use')) throw error;
    }
  }
}
