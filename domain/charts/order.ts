import type { Charts } from './schema.js';

/** Each chart after those that its `after` names, and otherwise by name. Those in or behind a circle are left out. */
export function chartOrder(charts: Charts): string[] {
  const order: string[] = [];
  const isNext = (name: string): boolean =>
    !order.includes(name) &&
    (charts[name]?.after ?? []).every((other) => order.includes(other) || !Object.hasOwn(charts, other));
  const names = Object.keys(charts).sort();
  for (let name = names.find(isNext); name; name = names.find(isNext)) order.push(name);
  return order;
}
