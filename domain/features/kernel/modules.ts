import { file, MODULE_LOADED, type NodeItem } from '../../node/items.js';
import { z } from '../../resource/zod.js';
import { linesOf } from './base.js';

const MODULES_FILE = '/etc/modules-load.d/metalflow-spec.conf';

export const modules = z
  .array(
    z
      .string()
      .regex(/^[A-Za-z0-9][-\w]{0,54}$/, 'must be the name of a kernel module, such as iscsi_tcp')
      // To the kernel, both spellings are one module.
      .transform((name) => name.replaceAll('-', '_')),
  )
  .max(100);

/** The file has those that are `loadedAnyway` too, but they must never be unloaded. */
export function renderModules(wanted: string[], loadedAnyway: string[]): NodeItem[] {
  const names = [...new Set(wanted)];
  return [
    ...names
      .filter((name) => !loadedAnyway.includes(name))
      .map((name): NodeItem => ({
        kind: 'module',
        name,
        value: MODULE_LOADED,
        component: 'host',
        field: 'os.modules',
      })),
    file(MODULES_FILE, linesOf(names), { component: 'host' }),
  ];
}
