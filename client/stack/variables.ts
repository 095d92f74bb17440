import { join } from 'node:path';
import type { Stack } from './stack.js';

/** An empty Temporal profile, which keeps the API key or certificates of the user's own from being used. */
export const emptyProfile = (folder: string): string => join(folder, 'temporal.toml');

/** The environment in which metalflow, kubectl and temporal talk to the stack that `up` runs in a folder. */
export function stackVariables(
  folder: string,
  stack: Pick<Stack, 'kubeconfig' | 'temporalAddress' | 'webUi'>,
): Record<string, string> {
  return {
    KUBECONFIG: stack.kubeconfig,
    TEMPORAL_ADDRESS: stack.temporalAddress,
    TEMPORAL_NAMESPACE: 'default',
    TEMPORAL_CONFIG_FILE: emptyProfile(folder),
    METALFLOW_WEB_UI: stack.webUi,
  };
}
