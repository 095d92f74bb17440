export const range = (length) => Array.from({ length }, (_, index) => index);
export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export async function seconds(work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

export const showSeconds = (value) => `${value.toFixed(value < 1 ? 3 : value < 10 ? 2 : 1)} s`;

/** The columns of a row whose aim is to be `factor` times faster than its baseline. */
export function faster(ours, baseline, factor, who) {
  return {
    ours: showSeconds(ours),
    baseline: `${who} ${showSeconds(baseline)}`,
    aim: `${factor} times faster`,
    result: `${(baseline / ours).toFixed(1)} times faster`,
    isReached: baseline / ours >= factor,
  };
}

/** The columns of a row whose aim is to take at most `factor` times as long as its baseline. It may have no aim. */
export function within(ours, baseline, factor, who) {
  return {
    ours: showSeconds(ours),
    baseline: `${who} ${showSeconds(baseline)}`,
    result: `${(ours / baseline).toFixed(2)} times`,
    ...(factor && { aim: `within ${factor} times`, isReached: ours / baseline <= factor }),
  };
}

/** With `--smoke` every part runs at a tiny size, which shows that it works and nothing about speed. */
export const isSmoke = process.argv.includes('--smoke');
export const sized = (full, smoke) => (isSmoke ? smoke : full);
