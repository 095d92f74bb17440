import { KINDS } from '../../domain/kinds.js';
import * as workflows from '../../workflows/index.js';

// Otherwise the controller would start runs that no worker can take.
test('the bundle exports the workflow of every kind', () => {
  const named = KINDS.flatMap(({ workflowType }) => workflowType ?? []);
  expect(Object.keys(workflows)).toEqual(expect.arrayContaining(named));
});
