import { named, PROVISIONINGS } from './objects.js';

/** A cluster that nobody has touched differs in nothing from what today's code wants. Its hosts must have been inspected. */
export async function expectNoDrift(m, name) {
  expect(await m.today(['diff', name])).toBe('No node differs.\n');
  const { conditions } = (await m.api.get(PROVISIONINGS, named(name))).status;
  expect(conditions.find(({ type }) => type === 'Drifted')).toMatchObject({ status: 'False' });
}
