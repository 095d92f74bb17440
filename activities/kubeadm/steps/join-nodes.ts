import { randomBytes } from 'node:crypto';
import { joinConfig } from '../../../domain/kubeadm/config.js';
import { writeKubeconfig } from '../../../domain/kubeadm/kubeconfig.js';
import { PKI, SHARED_PKI } from '../../../domain/kubeadm/paths.js';
import { membersOf } from '../../../domain/kubeadm/quorum.js';
import { innerEndpoint } from '../../../domain/kubeadm/settings.js';
import { isMaster, type MarkedNode, type StepContext } from '../../../domain/kubeadm/step-context.js';
import { SECRETS } from '../../../domain/resource/builtin.js';
import { secretData } from '../../../domain/resource/secret-data.js';
import { sh } from '../../../domain/ssh/shell.js';
import { mapConcurrently } from '../../../adapters/concurrently.js';
import { withCluster, type Master } from '../cluster-access.js';
import { awaitHealthyEtcd, listMembers, removeMember } from '../etcd.js';
import { put, runToTheEnd, visit, type Clients } from '../node-access.js';
import { addressOfNewcomer, recordMember, startAfresh } from './init-cluster.js';
import { START_VIRTUAL_IP } from './set-up-virtual-ip.js';

const TOKEN_LIFE_MS = 30 * 60_000;
const SECRETS_FOLDER = '/run/metalflow-join';

/** Joins one master, or several workers together, with one token that is made for this attempt. */
export function joinNodes(clients: Clients, site: StepContext, nodes: MarkedNode[]): Promise<void> {
  return withCluster(clients, site, async (master) => {
    const [id, secret] = [randomBytes(3).toString('hex'), randomBytes(8).toString('hex')];
    const metadata = { namespace: 'kube-system', name: `bootstrap-token-${id}` };
    await master.cluster.create(SECRETS, {
      metadata,
      type: 'bootstrap.kubernetes.io/token',
      data: secretData({
        'token-id': id,
        'token-secret': secret,
        expiration: new Date(Date.now() + TOKEN_LIFE_MS).toISOString(),
        'usage-bootstrap-authentication': 'true',
        'auth-extra-groups': 'system:bootstrappers:kubeadm:default-node-token',
      }),
    });
    await mapConcurrently(Infinity, nodes, (node) => joinNode(clients, site, node, master, `${id}.${secret}`));
    // After a failure it is left to expire, since a join that we lost sight of may still need it.
    await master.cluster.delete(SECRETS, metadata);
  });
}

function joinNode(clients: Clients, site: StepContext, node: MarkedNode, master: Master, token: string): Promise<void> {
  return visit(clients, site, node, async (found) => {
    if (found.holds === 'member') return;
    const ip = addressOfNewcomer(found, site);
    const authorities = isMaster(node) ? await admitMaster(master, node, ip) : [];
    const [discovery, config] = [`${SECRETS_FOLDER}/discovery.conf`, `${SECRETS_FOLDER}/join.yaml`];
    const server = `https://${innerEndpoint(site.settings)}`;
    found.host.conceal(token);
    await runToTheEnd(found.host, {
      what: 'kubeadm join',
      reason: 'JoinFailed',
      script: [
        startAfresh(found),
        sh`install -d -m 700 ${SECRETS_FOLDER}; trap ${`rm -rf ${SECRETS_FOLDER}`} EXIT`,
        put(discovery, writeKubeconfig(site.name, { server, ca: master.credentials.ca, user: { token } })),
        put(config, joinConfig(site, node, ip, { file: discovery, token })),
        ...authorities,
        sh`kubeadm join --config ${config}`,
        isMaster(node) && site.settings.virtualIP && START_VIRTUAL_IP,
        recordMember(site, node, ip),
      ],
    });
  });
}

/**
 * Clears the member that a failed join has left, and gives the script that writes the masters' shared keys. They go
 * from host to host, so no copy that could expire or leak is kept in the cluster.
 */
async function admitMaster({ host }: Master, node: MarkedNode, ip: string): Promise<string[]> {
  for (const { id } of membersOf(await listMembers(host), node.name, ip)) await removeMember(host, id);
  await awaitHealthyEtcd(host);
  const script = [sh`mkdir -p ${PKI}/etcd`];
  for (const name of SHARED_PKI) {
    const text = (await host.readFile(`${PKI}/${name}`))?.toString();
    if (!text)
      throw host.problem('stall', 'JoinFailed', `${PKI}/${name} is missing, and a new master needs it. Put it back.`);
    script.push(put(`${PKI}/${name}`, text));
  }
  return script;
}
