/** A jest reporter that ends the output with what was left out and one line of totals. */
export default class ClosingLine {
  onRunComplete(_contexts, { testResults, numPassedTests, numFailedTests, numPendingTests, numTodoTests }) {
    // A file that does not even load has no failed test of its own.
    const brokenFiles = testResults.filter((file) => file.testExecError && file.numFailingTests === 0).length;
    const totals = `${numPassedTests} passed, ${numFailedTests + brokenFiles} failed, ${numPendingTests + numTodoTests} skipped`;
    const lines = [process.env.METALFLOW_LEFT_OUT, totals].filter(Boolean);
    // jest prints its own summary after every other reporter.
    process.once('exit', () => process.stdout.write(`${lines.join('\n')}\n`));
  }
}
