// Times a Software beside Ansible's apt module. Usage, after `npm run build`: node main.js [HOSTS] [ROUNDS]
import { currentSandbox, runInSandbox } from '../../dist/lab/sandbox/index.js';
import { measureSoftware, prepareSoftware } from './measure.js';

if (currentSandbox()) {
  const [hostCount, rounds] = process.argv.slice(2).map(Number);
  for (const { work, ours, baseline, samples } of await measureSoftware({ hostCount, rounds })) {
    const range = (values) => `${Math.min(...values).toFixed(2)} to ${Math.max(...values).toFixed(2)}`;
    console.log(
      `${work}: Metalflow ${ours.toFixed(2)} s (${range(samples.ours)}), ` +
        `Ansible ${baseline.toFixed(2)} s (${range(samples.baseline)}), ratio ${(baseline / ours).toFixed(1)}`,
    );
  }
} else {
  await prepareSoftware();
  process.exitCode = await runInSandbox(process.argv);
}
