import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { historyToJSON } from '@temporalio/common/proto-utils';

/** For scripts/record-histories.js, which names a folder and then picks from it. */
export async function saveHistoriesIfAsked(installation) {
  const folder = process.env.METALFLOW_SAVE_HISTORIES;
  if (!folder) return;
  for (const { history } of await installation.histories()) {
    const { originalExecutionRunId } = history.events[0].workflowExecutionStartedEventAttributes;
    writeFileSync(join(folder, `${originalExecutionRunId}.json`), historyToJSON(history));
  }
}
