import type { ChartSpec } from './schema.js';
import { retryable, stalled, type Problem } from '../resource/problem.js';

/** What Helm has said. It is judged as it came, since a secret such as `https` would blot out the telling part. */
export interface HelmWords {
  match: (pattern: RegExp) => boolean;
  /** Without secrets. */
  quote: string;
}

export function describeChart({ chart, repository, version }: ChartSpec): string {
  return [chart, version, repository && `in ${repository}`].filter(Boolean).join(' ');
}

/** Why a chart could not be fetched, from Helm's words. */
export function pullProblem(name: string, spec: ChartSpec, words: HelmWords): Problem {
  const [field, chart] = [`spec.kubeadm.charts.${name}`, describeChart(spec)];
  if (words.match(/\b40[13]\b(?![.:/]\w)|unauthorized|denied|credential not found/i)) {
    const remedy = spec.secretName
      ? `Correct the Secret ${spec.secretName}`
      : `Name a Secret with a login in ${field}.secretName`;
    return stalled(
      'ChartLoginRefused',
      `The server of ${chart} refuses the login. ${remedy}, and check the chart's name.\n${words.quote}`,
    );
  }
  if (words.match(/\b404\b(?![.:/]\w)|not found|no chart (version|name)/i))
    return stalled(
      'ChartNotFound',
      `There is no chart ${chart}. Correct its chart or version in ${field}.\n${words.quote}`,
    );
  const remedy = words.match(/certificate/i)
    ? `Put its CA under ca.crt in the Secret that ${field}.secretName names.`
    : 'Check the way from the Metalflow worker to its server.';
  return retryable('ChartUnavailable', `The chart ${chart} cannot be fetched. ${remedy}\n${words.quote}`);
}

/** Helm's only way to the cluster is a port on loopback, so such words are about that way and not about the chart. */
export function isInterruption(words: HelmWords): boolean {
  return words.match(
    /cluster unreachable|"https:\/\/127\.0\.0\.1:\d+\/[^"]*": |etcdserver:|another operation .* in progress/,
  );
}

/** For a failure before Helm had changed anything. */
export function refusalOf(name: string, words: HelmWords): Problem {
  const field = `spec.kubeadm.charts.${name}`;
  if (words.match(/values don't meet|execution error|template: |YAML parse error|error validating|\.(yaml|tpl):\d+/))
    return stalled(
      'ChartValuesRefused',
      `The chart ${name} refuses its values, and nothing was changed. Correct ${field}.values, or the Secret of its values.\n${words.quote}`,
    );
  return stalled(
    'ChartFailed',
    `Helm refuses the chart ${name}, and nothing was changed. Correct ${field}. If it needs another chart first, name that in after.\n${words.quote}`,
  );
}

export function firstInstallFailed(name: string, words: HelmWords): Problem {
  // The chart that serves it may be starting just now.
  if (words.match(/failed calling webhook/))
    return retryable('ChartNotReady', `The release ${name} waits for a webhook.\n${words.quote}`);
  return stalled(
    'ChartFailed',
    `The release ${name} failed, and has no earlier revision that worked. Correct spec.kubeadm.charts.${name}, or run \`metalflow retry\`.\n${words.quote}`,
  );
}

export function rolledBack(name: string, words: string): Problem {
  return stalled(
    'ChartRolledBack',
    `The upgrade of the release ${name} failed, so it was rolled back. Correct or undo the edit of spec.kubeadm.charts.${name}. If that was not the cause, run \`metalflow retry\`.\n${words}`,
  );
}
