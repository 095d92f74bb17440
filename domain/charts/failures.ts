import type { ChartSpec } from '../provisioning/production-schema.js';
import { retryable, stalled, type Problem } from '../resource/problem.js';

export function describeChart({ chart, repository, version }: ChartSpec): string {
  return [chart, version, repository && `in ${repository}`].filter(Boolean).join(' ');
}

/** Why a chart could not be fetched, from Helm's words. */
export function pullProblem(name: string, spec: ChartSpec, words: string): Problem {
  const [field, chart] = [`spec.kubeadm.charts.${name}`, describeChart(spec)];
  if (/\b40[13]\b(?![.:/]\w)|unauthorized|denied|credential not found/i.test(words)) {
    const remedy = spec.secretName
      ? `Correct the Secret ${spec.secretName}`
      : `Name a Secret with a login in ${field}.secretName`;
    return stalled(
      'ChartLoginRefused',
      `The server of ${chart} refuses the login. ${remedy}, and check the chart's name.\n${words}`,
    );
  }
  if (/\b404\b(?![.:/]\w)|not found|no chart (version|name)/i.test(words))
    return stalled('ChartNotFound', `There is no chart ${chart}. Correct its chart or version in ${field}.\n${words}`);
  const remedy = /certificate/i.test(words)
    ? `Put its CA under ca.crt in the Secret that ${field}.secretName names.`
    : 'Check the way from the worker to its server.';
  return retryable('ChartUnavailable', `The chart ${chart} cannot be fetched. ${remedy}\n${words}`);
}

/** Helm's only way to the cluster is a port on loopback, so such words are about that way and not about the chart. */
export function isInterruption(words: string): boolean {
  return /cluster unreachable|"https:\/\/127\.0\.0\.1:\d+\/[^"]*": |etcdserver:|another operation .* in progress/.test(
    words,
  );
}

/** For a failure before Helm had changed anything. */
export function refusalOf(name: string, words: string): Problem {
  const field = `spec.kubeadm.charts.${name}`;
  if (/values don't meet|execution error|template: |YAML parse error|error validating|\.(yaml|tpl):\d+/.test(words))
    return stalled(
      'ChartValuesRefused',
      `The chart ${name} refuses its values, and nothing was changed. Correct ${field}.values, or the Secret of its values.\n${words}`,
    );
  return stalled(
    'ChartFailed',
    `Helm refuses the chart ${name}, and nothing was changed. Correct ${field}. If it needs another chart first, name that in after.\n${words}`,
  );
}

export function firstInstallFailed(name: string, words: string): Problem {
  // The chart that serves it may be starting just now.
  if (words.includes('failed calling webhook'))
    return retryable('ChartNotReady', `The release ${name} waits for a webhook.\n${words}`);
  return stalled(
    'ChartFailed',
    `The release ${name} failed, and has no earlier revision that worked. Correct spec.kubeadm.charts.${name}, or run \`metalflow retry\`.\n${words}`,
  );
}

export function rolledBack(name: string, words: string): Problem {
  return stalled(
    'ChartRolledBack',
    `The upgrade of the release ${name} failed, so it was rolled back. Correct or undo the edit of spec.kubeadm.charts.${name}. If that was not the cause, run \`metalflow retry\`.\n${words}`,
  );
}
