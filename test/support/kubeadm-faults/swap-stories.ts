import { CONFIG_MAPS } from '../../../domain/resource/builtin.js';
import { clusterOf } from '../../../lab/simulated/cluster.js';
import { backUpNow } from '../private-servers.js';
import { backdateSilence } from '../swaps.js';
import type { Chapter } from './life.js';
import { editsOf, UNWATCHED } from './stories.js';

const SALES = { metadata: { namespace: 'default', name: 'sales' }, data: { total: '17' } };

function swapsOf(ground) {
  const cluster = ground.cluster();
  const { chapter } = editsOf(ground, cluster);
  const { hosts, formerHosts } = ground;
  const objects = () => clusterOf(hosts['cp-1']).objects;
  async function expectWhole() {
    const { status } = await ground.expectRest(cluster);
    expect(objects().get(CONFIG_MAPS, SALES.metadata).data).toEqual(SALES.data);
    expect(status.conditions).toContainEqual(expect.objectContaining({ type: 'Healthy', status: 'True' }));
    return status;
  }

  async function build(masters, workers) {
    const nodes = { masters: await ground.newNodes(...masters), workers: await ground.newNodes(...workers) };
    const virtualIP = masters.length > 1 ? { address: ground.spareAddress() } : undefined;
    const backup = { schedule: '0 3 1 1 *', restoreOnReplace: true };
    await cluster.create({ ...nodes, kubeadm: { virtualIP, backup }, ...UNWATCHED });
  }
  function die(name) {
    formerHosts[name] = hosts[name];
    delete hosts[name];
    formerHosts[name].cutPower();
    ground.passTime(60);
  }
  async function giveNewHost(name) {
    const [entry] = await ground.newNodes(name);
    const { address } = hosts[name];
    ground.names[address] = ground.names[address.replaceAll('.', '-')] = `new-${name}`;
    await cluster.edit(({ masters, workers }) =>
      Object.assign(
        [...masters, ...workers].find((node) => node[name]),
        entry,
      ),
    );
  }

  return {
    build: (masters, workers) => [
      chapter('build', () => build(masters, workers), { isPrelude: true }),
      chapter('sell', () => (objects().put(CONFIG_MAPS, SALES), backUpNow(cluster)), { isPrelude: true }),
    ],
    /** The wait for a master that may be rebooting goes by the real clock. */
    staysDead: (name) => [
      chapter('die', () => (die(name), cluster.askToRetry()), {
        expectEnd: async () => expect((await cluster.status()).unreachable).toHaveLength(1),
        ...{ isPrelude: true, mostDown: Infinity },
      }),
      chapter('stay dead', () => backdateSilence(cluster), {
        expectEnd: () => {},
        isPrelude: true,
        mostDown: Infinity,
      }),
    ],
    swap: (title, name) =>
      chapter(title, () => (hosts[name] && die(name), giveNewHost(name)), {
        expectEnd: expectWhole,
        mostDown: Infinity,
      }),
    comeBack: (title, name) =>
      chapter(title, () => formerHosts[name].powerOn(), {
        async expectEnd() {
          const { leftBehind = [] } = await expectWhole();
          const { member, kubelet } = formerHosts[name];
          expect([leftBehind.map((host) => host.name), member, kubelet.running]).toEqual([[], undefined, false]);
        },
      }),
  };
}

/** The only master is swapped and returns, and then the worker is swapped. */
export function swappedPair(ground): Chapter[] {
  const { build, staysDead, swap, comeBack } = swapsOf(ground);
  return [
    ...build(['cp-1'], ['w-1']),
    ...staysDead('cp-1'),
    swap('swap the only master', 'cp-1'),
    comeBack('shut it out', 'cp-1'),
    swap('swap the worker', 'w-1'),
  ];
}

export function swappedTrio(ground): Chapter[] {
  const { build, swap } = swapsOf(ground);
  return [...build(['cp-1', 'cp-2', 'cp-3'], []), swap('swap one of three masters', 'cp-2')];
}
