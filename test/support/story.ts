/** Tests that each build on the one before. After a failure the rest fail at once. */
export function story(timeoutMs = 30 * 60_000) {
  let failed;
  return (title, body) =>
    test(
      title,
      async () => {
        if (failed) throw new Error(`Not run, since "${failed}" failed.`);
        failed = title;
        await body();
        failed = undefined;
      },
      timeoutMs,
    );
}
