import { kudJobName } from '../../domain/kud/job.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { SOFTWARES } from '../../domain/software/schema.js';
import { describeWithLab, useLab } from '../support/lab.js';
import { endInstaller, provisioning } from '../support/provisioning.js';
import { base64 } from './fixtures.js';
import { useCloud } from './scenario.js';

describeWithLab('a Machine as a node of a Provisioning', () => {
  const lab = useLab();
  const { m, scenario } = useCloud();

  test('is waited for, receives its Software, and outlives its deletion until it has left the cluster', async () => {
    const host = await lab().startHost();
    const s = await scenario({ nextAddress: () => host.address });
    const { namespace } = s;
    const [site, tools] = ['edge', 'tools'].map((name) => ({ namespace, name }));
    await s.putSecret('ssh-key-secret', { id_rsa: base64(lab().privateKey) });
    const lookalike = await s.addNode({ address: host.address });

    await m.api.apply(PROVISIONINGS, provisioning(site, { masters: { 'cp-1': { machine: s.name } } }));
    await m.api.apply(SOFTWARES, {
      metadata: { ...tools, labels: { cluster: 'edge' } },
      spec: { masterSoftware: ['hello'] },
    });
    await m.reaches(PROVISIONINGS, site, 'Reconciling');
    const instance = await s.provision();
    await m.reaches(PROVISIONINGS, site, 'Installing');
    await endInstaller(m.api, { namespace, name: kudJobName('edge') });
    const { status } = await m.reaches(PROVISIONINGS, site, 'Ready');
    expect(status.nodes).toMatchObject([{ name: 'cp-1', address: host.address, addressSource: 'machine' }]);
    await m.reaches(SOFTWARES, tools, 'Ready');
    expect(await host.run('hello')).toContain('Hello, world!');

    await s.delete();
    expect((await s.reaches('StillInCluster')).status.nodeRef).toBeUndefined();
    expect(instance.state).toBe('Running');
    await m.api.delete(PROVISIONINGS, site);
    await s.isGone();
    expect([instance.state, await s.node()]).toEqual(['Released', lookalike]);
  });
});
