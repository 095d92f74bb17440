import { eventually } from '../support/eventually.js';

/** Deadlines only end a test that has failed, so they allow for a very busy machine. */
export const SLOWLY = { timeoutMs: 10 * 60_000, intervalMs: 1000 };

/**
 * Makes a program note its calls. One whose arguments match /run/hold-PROGRAM does its work, but does not end.
 * The script takes the program's own place, so it sees every call, whatever the caller's PATH.
 */
export async function watch(host, program) {
  const script = `#!/bin/sh
echo "$*" >>/var/log/${program}-calls
/usr/libexec/${program} "$@" || exit
while echo "$*" | grep -qsf /run/hold-${program}; do touch /run/held; sleep 1; done
`;
  await host.run(`dpkg-divert --local --rename --divert /usr/libexec/${program} /usr/bin/${program}`);
  await host.writeFile(`/usr/bin/${program}`, script, 0o755);
}

export const hold = (host, program, pattern) => host.writeFile(`/run/hold-${program}`, `${pattern}\n`);
export const untilHeld = (host) => eventually(() => host.run('test -e /run/held'), SLOWLY);
export const letGo = (host) => host.run('rm /run/hold-*');

/** The calls of kubeadm that make or unmake a node. */
export async function installCalls(host) {
  const calls = await host.readFile('/var/log/kubeadm-calls');
  return calls.match(/^(init|join|reset|upgrade)\b(?! phase| plan)(?!.*--dry-run)/gm) ?? [];
}

/** Changes if the kubelet, containerd, keepalived or any container restarts. */
export async function processesOf(host) {
  const tasks = await host.run('ctr --namespace k8s.io tasks list');
  const show = (unit) => host.run(`systemctl show --property MainPID,InvocationID ${unit}`);
  return {
    kubelet: await show('kubelet'),
    containerd: await show('containerd'),
    keepalived: await show('metalflow-keepalived'),
    containers: tasks
      .match(/^\w+ +\d+(?= +RUNNING)/gm)
      .map((task) => task.replace(/ +/, ' '))
      .sort(),
  };
}

/** A hash for each file that one of those would read at its next start. */
export function settingsOf(host) {
  const places = '/etc/kubernetes /etc/containerd /etc/metalflow /etc/hosts /var/lib/kubelet/config.yaml';
  return host.run(`find ${places} ! -path "*/tmp/*" -type f -exec sha256sum {} + 2>/dev/null | sort -k 2`);
}

export function kubectl(master, args) {
  const command = `kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 20s ${args}`;
  return eventually(() => master.run(command), { ...SLOWLY, timeoutMs: 180_000 });
}
