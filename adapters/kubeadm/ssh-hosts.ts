import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { writeKubeconfig } from '../../domain/kubeadm/kubeconfig.js';
import { KubeApi } from '../kubernetes/api.js';
import { parseKubeconfig } from '../kubernetes/kubeconfig.js';
import { Transport } from '../kubernetes/transport.js';
import { debianOn } from '../os/debian/index.js';
import { trialToolsOn } from '../os/debian/trial-tools.js';
import { httpsAgentOver, type Host } from '../ssh/host.js';
import type { SshHosts } from '../ssh/hosts.js';
import { Commands } from './commands.js';
import { etcdOn } from './etcd.js';
import { keptChangesOn } from './kept-changes.js';
import type { Clock, KubeadmHost, KubeadmHosts } from './kubeadm-host.js';
import { kubeadmOn } from './kubeadm.js';
import { moveToolsOn } from './move.js';
import { nodeToolsOn } from './node-tools.js';
import { prefetchOn } from './prefetch.js';
import { ReadsOnMaster } from './reads-on-master.js';
import { tryVersion } from './try-version.js';

const clock: Clock = {
  now: () => Promise.resolve(performance.now() / 1000),
  sleep: (seconds) => sleep(seconds * 1000),
};

export function overSsh(ssh: SshHosts): KubeadmHosts {
  return {
    clock,
    withHost: (target, work) => ssh.withHost(target, (host) => work(kubeadmHostOn(host))),
    answers: (target) => ssh.answers(target),
  };
}

export function kubeadmHostOn(host: Host): KubeadmHost {
  const os = debianOn(host);
  const commands = new Commands(host, os);
  const trialTools = trialToolsOn(host);
  let localApi: Promise<string> | undefined;
  const connectToApi = async (): Promise<Duplex> => {
    localApi ??= host.check(commands.line('local_api'), { what: "Reading the API server's manifest" });
    const [address = '', port] = (await localApi).split(':');
    return host.tunnel(address, Number(port));
  };
  return {
    clock,
    hostKey: host.hostKey,
    os,
    node: nodeToolsOn(commands),
    kubeadm: {
      ...kubeadmOn(commands),
      ...prefetchOn(commands, trialTools),
      tryVersion: (trial) => tryVersion(host, os, trialTools, trial),
    },
    etcd: etcdOn(commands),
    changes: keptChangesOn(commands),
    move: moveToolsOn(commands),
    api(credentials, { readsOnMaster } = {}) {
      const [config, tunnels] = [
        parseKubeconfig(writeKubeconfig('cluster', credentials)),
        httpsAgentOver(connectToApi),
      ];
      return new KubeApi(readsOnMaster ? new ReadsOnMaster(config, tunnels, commands) : new Transport(config, tunnels));
    },
    connectToApi,
    problem: (remedy, reason, message) => host.problem(remedy, reason, message),
  };
}
