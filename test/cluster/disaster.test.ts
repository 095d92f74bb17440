import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { SECRETS } from '../../domain/resource/builtin.js';
import { secretData } from '../../domain/resource/secret-data.js';
import { useInstallation } from '../support/installation.js';
import { kubeadmCalls, LabCluster, nodeList, startWatchedNodes } from '../support/kubeadm-cluster.js';
import { describeWithKubernetesLab, useKubernetesLab } from '../support/lab-kubernetes.js';
import { story } from '../support/story.js';

describeWithKubernetesLab('a cluster whose only master is lost for good', () => {
  const site = useKubernetesLab();
  const m = useInstallation();
  const chapter = story();
  let old, spare, worker, lost, file, identity;

  chapter('is restored onto another host, and its worker follows', async () => {
    [old, spare, worker] = await startWatchedNodes(site(), 3);
    lost = await new LabCluster(m, site(), 'lost', old).create({
      masters: nodeList({ 'cp-1': old }),
      workers: nodeList({ 'w-1': worker }),
    });
    ({ identity } = (await lost.reaches('Ready')).kubeadm);
    await lost.deploy('web', 'w-1');
    file = join(m.stack.folder, 'lost.tar.gz');
    expect(await m.cli(['backup', 'lost', '-o', file])).toMatchObject({ code: 0 });

    await old.stop();
    await lost.lookAgain();
    await lost.edit((spec) => (spec.masters = nodeList({ 'cp-2': spare })));
    await lost.reaches('ClusterLost');
    expect(await m.cli(['restore', 'lost', file, '--yes'])).toMatchObject({ code: 0 });
    const { kubeadm } = await lost.reaches('Ready', { pass: ['ClusterLost'] });
    expect(kubeadm).toMatchObject({ identity, server: `https://${spare.address}:6443` });

    lost.master = spare;
    expect(Object.keys(await lost.nodes())).toEqual(['cp-2', 'w-1']);
    // A Service that is new since the restore works only if the worker's kube-proxy has found the new master.
    await lost.deploy('fresh', 'cp-2');
    await lost.expectToReach('web', 'fresh');
    expect(await kubeadmCalls(worker, 'join')).toBe(1);
  });

  chapter('is taken back with no reinstall once its lost Secret is made again from the archive', async () => {
    const metadata = { namespace: 'default', name: 'lost-kubeconfig' };
    await lost.delete();
    await m.api.delete(SECRETS, metadata);
    await lost.create({ masters: nodeList({ 'cp-2': spare }), workers: nodeList({ 'w-1': worker }) });
    await lost.reaches('HostHoldsAnotherCluster');

    const value = execFileSync('tar', ['-xzOf', file, 'admin.conf'], { encoding: 'utf8' });
    await m.api.create(SECRETS, { metadata, data: secretData({ value }) });
    expect((await lost.reaches('Ready', { pass: ['HostHoldsAnotherCluster'] })).kubeadm.identity).toBe(identity);
    expect((await m.cli(['kubeconfig', 'lost'])).stdout).toContain(`https://${spare.address}:6443`);
    expect(await kubeadmCalls(spare, 'init --config')).toBe(1);
  });
});
