import fc from 'fast-check';
import { BARE_METAL_HOSTS } from '../../domain/hosts/bare-metal-host.js';
import { HOST_RECORDS } from '../../domain/hosts/host-record.js';
import { PROVISIONINGS } from '../../domain/provisioning/schema.js';
import { stateOf } from '../../domain/resource/status.js';
import { eventually } from './eventually.js';
import { newSite, provisioning } from './provisioning.js';
import { recordChanges } from './watch-log.js';

/**
 * Provisionings want overlapping hosts, some by MAC and some by address. Winners are deleted until each has had
 * its turn. Throws if a host ever has two owners, if a loser holds a host, or if all that are left wait.
 */
export async function raceForHosts(metalflow, seed, rivalCount = 20) {
  const { api } = metalflow;
  const { namespace, hosts } = await newSite(metalflow, { hosts: Math.round(rivalCount * 0.8) });
  const wishes = fc.sample(fc.shuffledSubarray(hosts, { minLength: 2, maxLength: 3 }), {
    seed,
    numRuns: rivalCount,
    unbiased: true,
  });

  const breaches = [];
  const records = await recordChanges(api, HOST_RECORDS, {}, ({ current, previous }) => {
    const [before, after] = [previous?.spec.owner, current?.spec.owner];
    if (before && after && before.uid !== after.uid)
      breaches.push(`${current.metadata.name} went from ${before.name} to ${after.name}`);
  });
  const rivals = await recordChanges(api, PROVISIONINGS, { namespace }, (_, watch) => {
    const holding = watch.list().filter(({ metadata }) => !metadata.deletionTimestamp);
    const held = holding.flatMap(({ status }) =>
      (status?.nodes ?? []).filter(({ record }) => record).map(({ mac }) => mac),
    );
    if (new Set(held).size < held.length) breaches.push(`two clusters hold one of ${held}`);
  });

  try {
    const nameOf = (index) => `${namespace}-rival-${index}`;
    await Promise.all(
      wishes.map((wish, index) => {
        const masters = Object.fromEntries(
          wish.map((host, node) => [`n${node}`, (index + node) % 3 ? host : { address: host.address }]),
        );
        return api.create(PROVISIONINGS, provisioning({ namespace, name: nameOf(index) }, { masters }));
      }),
    );

    const served = new Set();
    while (served.size < rivalCount) {
      const winners = await eventually(() => {
        const left = rivals.watch.list();
        const reasons = left.map((rival) => stateOf(rival)?.reason);
        expect(left).toHaveLength(rivalCount - served.size);
        expect(reasons.filter((reason) => reason !== 'Installing' && reason !== 'HostTaken')).toEqual([]);
        const installing = left.filter((_, index) => reasons[index] === 'Installing');
        expect(installing).not.toEqual([]);

        // Every host that is held belongs to a winner, which has all that it asked for.
        const owners = records.watch
          .list()
          .flatMap(({ spec: { owner } }) => (owner?.namespace === namespace ? owner.name : []));
        expect(owners.sort()).toEqual(
          installing.flatMap(({ metadata, spec }) => spec.masters.map(() => metadata.name)).sort(),
        );
        for (const loser of left.filter((rival) => !installing.includes(rival)))
          expect(stateOf(loser).message).toMatch(/belongs to .*-rival-\d+/);
        return installing;
      });
      for (const { metadata } of winners) served.add(metadata.name);
      await Promise.all(winners.map(({ metadata }) => api.delete(PROVISIONINGS, metadata)));
    }

    await eventually(() => expect(rivals.watch.list()).toEqual([]));
  } finally {
    await Promise.all([records.stop(), rivals.stop()]);
  }
  expect(breaches).toEqual([]);
  expect((await api.list(BARE_METAL_HOSTS, { namespace })).filter(({ spec }) => spec.consumerRef)).toEqual([]);
}
