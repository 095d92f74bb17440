import { followAddresses } from '../support/moves.js';
import { expectMoved, lastingPartsOf, pack, plugIn } from './moving.js';
import { nodesThroughKubeconfig, watchApi } from './watch-api.js';

/** `present` gives a cluster with three masters and a virtual IP as `trio`, and its `hosts` by name. */
export function testMovingMasters(chapter, present) {
  let one, two, three, hosts, trio, shop, lasting, stopApiWatch;
  afterAll(() => stopApiWatch?.());

  const membersOn = async (host) => {
    const pki = '/etc/kubernetes/pki/etcd';
    const login = `--cacert ${pki}/ca.crt --cert ${pki}/peer.crt --key ${pki}/peer.key`;
    const { members } = JSON.parse(
      await host.run(`curl -sS ${login} -d '{}' https://127.0.0.1:2379/v3/cluster/member/list`),
    );
    return members.toSorted((a, b) => a.name.localeCompare(b.name));
  };

  async function expectWhole(options = undefined) {
    await expectMoved(trio, hosts, options);
    expect(await lastingPartsOf(trio)).toEqual(lasting);
    const urls = [one, two, three].map(({ address }) => [`https://${address}:2380`]);
    for (const host of [one, two, three]) expect((await membersOn(host)).map(({ peerURLs }) => peerURLs)).toEqual(urls);
  }

  chapter(
    'carry on as two in another subnet once the virtual IP is edited, with the last write before the power cut',
    async () => {
      ({ trio, hosts } = present());
      [one, two, three] = Object.values(hosts);
      trio.master = one;
      await trio.edit((spec) => (spec.health = { interval: '30s' }));
      await trio.reaches('Ready');
      lasting = await lastingPartsOf(trio);
      shop = await trio.site.lab.addNetwork();
      await trio.kubectl('create configmap last-write');
      await pack([one, shop], [two, shop], [three, shop]);
      await plugIn(one, two);
      await two.run('ip route del default');
      await followAddresses(trio, hosts);
      await trio.reaches('VirtualIpUnfit');
      await trio.edit(({ kubeadm }) => (kubeadm.virtualIP = { address: shop.spareAddress() }));
      await trio.reaches('HostUnreachable');
      expect(await nodesThroughKubeconfig(trio)).toEqual(Object.keys(hosts));
      await trio.kubectl('delete configmap last-write');
    },
  );

  chapter('take the third back when it comes late, with no command', async () => {
    await plugIn(three);
    await expectWhole();
  });

  chapter('answer throughout while one of them moves', async () => {
    const idle = (await three.run('ip address')).includes('/32') ? two : three;
    await pack([idle, shop]);
    await trio.kubectl('create configmap while-away');
    lasting = await lastingPartsOf(trio);
    stopApiWatch = await watchApi(trio);
    await plugIn(idle);
    await followAddresses(trio, hosts);
    await expectWhole();
    const { answers, failures } = await stopApiWatch();
    expect([answers > 20, failures]).toEqual([true, []]);
  });
}
