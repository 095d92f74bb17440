import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';

const WORDS = ['present-secret-value', 'earlier-secret-value', 'deleted-secret-value'];
export const [PRESENT_VALUE] = WORDS;

/** Leaves in etcd the Secret `precious`, an earlier value of it, and a deleted Secret. */
export async function writeSecrets(cluster) {
  await cluster.kubectl(`create secret generic precious --from-literal=word=${WORDS[1]}`);
  await cluster.kubectl(`patch secret precious -p '{"stringData": {"word": "${PRESENT_VALUE}"}}'`);
  await cluster.kubectl(`create secret generic gone --from-literal=word=${WORDS[2]}`);
  await cluster.kubectl('delete secret gone');
}

export async function snapshotOf({ m, name }) {
  const file = join(m.stack.folder, `${randomUUID()}.tar.gz`);
  expect(await m.cli(['backup', name.name, '-o', file])).toMatchObject({ code: 0 });
  return execFileSync('tar', ['-xzOf', file, 'snapshot.db'], { maxBuffer: 2 ** 30 }).toString('latin1');
}

/** The cluster becomes Ready with this key. etcd holds nothing in plain or under another key, and no key is recorded. */
export async function expectOnlyKey(cluster, masters, key) {
  expect((await cluster.reaches('Ready')).kubeadm.encryptionKey).toBe(key);
  const data = await snapshotOf(cluster);
  expect(WORDS.filter((word) => data.includes(word))).toEqual([]);
  expect([...new Set(data.match(/(?<=k8s:enc:secretbox:v1:)key-\d/g))]).toEqual([key]);
  // Any master may be the one that the next backup comes from.
  for (const host of masters)
    expect((await host.attempt('grep -c -e -secret-value /var/lib/etcd/member/snap/db')).stdout).toBe('0\n');
  expect(atob((await cluster.get('secret precious')).data.word)).toBe(PRESENT_VALUE);

  const keys = await masters[0].run('for file in /etc/kubernetes/pki/encryption/key-?; do cat "$file"; echo; done');
  const recorded = await cluster.m.everythingRecorded();
  expect([...keys.match(/\S+/g), ...WORDS].filter((secret) => recorded.includes(secret))).toEqual([]);
}
