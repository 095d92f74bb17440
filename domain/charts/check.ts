import type { Charts } from './schema.js';
import type { FieldIssue } from '../resource/validation.js';
import { chartOrder } from './order.js';

const LARGEST_VALUES = 256 * 1024;

export function* chartFaults(charts: Charts): Generator<FieldIssue> {
  const order = chartOrder(charts);
  for (const [name, { chart, repository, version, values, after, uninstall }] of Object.entries(charts)) {
    const at = (field: string, message: string): FieldIssue => ({ path: [name, field], message });
    const hasAddress = chart.includes('://');
    if (hasAddress && repository) yield at('repository', 'is only for a chart that is given by name: remove it');
    if (!hasAddress && !repository) yield at('chart', 'is a name, so it needs a repository. Local paths are not read');
    if (!version && !/^https?:/.test(chart)) yield at('version', 'is required, such as 1.18.2');
    if (JSON.stringify(values ?? {}).length > LARGEST_VALUES) yield at('values', 'may be at most 256 KiB');
    for (const other of uninstall ? [] : after) {
      if (!Object.hasOwn(charts, other) || charts[other]?.uninstall)
        yield at('after', `names ${other}, which is not among the charts to install`);
    }
    if (!order.includes(name)) yield at('after', 'leads in a circle: remove one of its steps');
  }
}
