import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { renderChart } from '../support/chart.js';
import { runProgram } from '../support/cli.js';
import { describeUnless } from '../support/lab.js';
import { debianTool, whyNoPrivateServers } from '../support/private-servers.js';

describeUnless(whyNoPrivateServers(), "the chart's monitoring", () => {
  const folder = mkdtempSync(join(tmpdir(), 'alerts-'));
  afterAll(() => rmSync(folder, { recursive: true }));

  test('finds the workers, and has rules that promtool passes and that fire once for two workers', async () => {
    const objects = await renderChart({
      monitoring: { serviceMonitor: true, alerts: true, labels: { release: 'ops' } },
    });
    const [service, monitor, rules] = ['Service', 'ServiceMonitor', 'PrometheusRule'].map((kind) =>
      objects.find((object) => object?.kind === kind),
    );
    expect(service.metadata.labels).toMatchObject(monitor.spec.selector.matchLabels);
    expect([monitor, rules].map(({ metadata }) => metadata.labels.release)).toEqual(['ops', 'ops']);

    const series = ['a', 'b'].map((pod) => ({
      series: `metalflow_rollout_halted{rollout="stores",pod="${pod}"}`,
      values: '0 1',
    }));
    const alert = {
      exp_labels: { rollout: 'stores', severity: 'warning' },
      exp_annotations: { summary: 'The Rollout stores has halted a change.' },
    };
    const expected = [{ eval_time: '1m', alertname: 'MetalflowRolloutHalted', exp_alerts: [alert] }];
    const tests = [{ interval: '1m', input_series: series, alert_rule_test: expected }];
    writeFileSync(join(folder, 'rules.json'), JSON.stringify(rules.spec));
    writeFileSync(join(folder, 'tests.json'), JSON.stringify({ rule_files: ['rules.json'], tests }));
    for (const [verb, file] of [
      ['check', 'rules.json'],
      ['test', 'tests.json'],
    ])
      expect(await runProgram(debianTool('promtool'), [verb, 'rules', join(folder, file)])).toMatchObject({ code: 0 });
  });
});
