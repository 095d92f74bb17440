import { readCredentials } from '../../domain/kubeadm/kubeconfig.js';
import { stateOf } from '../../domain/resource/status.js';
import { eventually } from '../support/eventually.js';
import { noteProgress } from '../support/progress.js';
import { PATIENTLY } from './brisk-cluster.js';

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const LOG = '/var/log/reader';

/** As many programs do, it reads its CA and its token once. It notes curl's exit code and the HTTP status, or 000. */
const READER = `
trap exit TERM
token=$(cat ${ACCOUNT}/token)
mkdir -p /host${LOG}; cp ${ACCOUNT}/ca.crt /host${LOG}/$HOSTNAME.crt
while :; do
  status=$(chroot /host /usr/bin/curl -s -m 3 -o /dev/null -w '%{http_code}' --cacert ${LOG}/$HOSTNAME.crt -H "Authorization: Bearer $token" https://$KUBERNETES_SERVICE_HOST/api)
  echo "$? $status" >>/host${LOG}/answers
  sleep 1
done`;

function readerOn(node, image) {
  const labels = { app: 'reader' };
  const volumeMounts = [{ name: 'host', mountPath: '/host' }];
  const spec = {
    nodeName: node,
    containers: [{ name: 'reader', image, command: ['sh', '-c', READER], volumeMounts }],
    volumes: [{ name: 'host', hostPath: { path: '/' } }],
  };
  const template = { metadata: { labels }, spec };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'reader' },
    spec: { selector: { matchLabels: labels }, template },
  };
}

const TOKEN_SECRET = {
  apiVersion: 'v1',
  kind: 'Secret',
  type: 'kubernetes.io/service-account-token',
  metadata: { name: 'robot', annotations: { 'kubernetes.io/service-account.name': 'default' } },
};

/** Starts a pod on this node that reads from the API, and makes a token that is kept in a Secret. */
export async function addClients(cluster, node) {
  await cluster.apply(readerOn(node, cluster.site.toolboxImage), TOKEN_SECRET);
  await cluster.kubectl('rollout status deployment/reader --timeout 100s');
}

/** The user's kubeconfig, the token in the Secret, and a new token. */
export async function readLogins(cluster) {
  const { user } = readCredentials((await cluster.m.cli(['kubeconfig', cluster.name.name])).stdout);
  const pem = ['client-certificate-data', 'client-key-data'].map((key) => atob(user[key])).join('');
  const inSecret = atob((await cluster.get('secret robot')).data.token);
  return { pem, tokens: [inSecret, (await cluster.kubectl('create token default')).trim()] };
}

/** The API server of each master answers each of these logins with this status. */
export async function expectAnswers(masters, { pem, tokens }, status) {
  const logins = ['--cert /run/login.pem', ...tokens.map((token) => `-H 'Authorization: Bearer ${token}'`)];
  const ask = (login) => `curl -sk -o /dev/null -w '%{http_code} ' ${login} https://127.0.0.1:6443/api`;
  for (const host of masters) {
    await host.writeFile('/run/login.pem', pem);
    expect(await host.run(logins.map(ask).join(';'))).toBe(`${status} `.repeat(3));
  }
}

/** Rotates the CAs. The pod of `addClients` is never refused, and only new logins work afterwards. */
export async function expectCaRotation(cluster, masters, hostOfReader) {
  const { name } = cluster.name;
  const old = await readLogins(cluster);
  await expectAnswers(masters, old, 200);

  expect(await cluster.m.cli(['rotate-ca', name, '--yes'])).toMatchObject({ code: 0 });
  await eventually(async () => {
    const provisioning = await cluster.read();
    const { phase, reason, message } = stateOf(provisioning);
    noteProgress(name, `${reason}: ${message}`);
    if (phase !== 'Stalled') expect(provisioning.status.kubeadm.ca.lastRotation).toBeDefined();
  }, PATIENTLY);
  expect(stateOf(await cluster.read())).not.toMatchObject({ phase: 'Stalled' });

  const answers = (await hostOfReader.readFile(`${LOG}/answers`)).trim().split('\n');
  // 60 is curl's code for a certificate that it does not accept.
  expect(answers.filter((answer) => /^60 | 401$/.test(answer))).toEqual([]);
  expect(answers.slice(-3)).toContain('0 200');
  await expectAnswers(masters, old, 401);
  await expectAnswers(masters, await readLogins(cluster), 200);
  const { data } = await cluster.get('-n kube-system configmap extension-apiserver-authentication');
  expect(data['requestheader-client-ca-file'].match(/BEGIN/g)).toHaveLength(1);
}
