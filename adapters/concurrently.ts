import pLimit from 'p-limit';

/** Like `map`, some at a time. A failure is thrown only when all have ended, so that no late write outlives its undoing. */
export async function mapConcurrently<T, R>(
  atOnce: number,
  items: Iterable<T>,
  work: (item: T) => Promise<R>,
): Promise<R[]> {
  const limit = pLimit(atOnce);
  const results = await Promise.allSettled([...items].map((item) => limit(() => work(item))));
  return results.map((result) => {
    if (result.status === 'rejected') throw result.reason;
    return result.value;
  });
}
