import { Lab, whyNoLab } from '../../lab/hosts/lab.js';

export type { Host } from '../../lab/hosts/host.js';
export type { Lab };

/** Like `describe`, but skipped with the reason where it cannot run. In CI that is a failure. */
export function describeUnless(obstacle: string | undefined, title: string, body: () => void): void {
  if (!obstacle) return describe(title, body);
  if (process.env.CI === 'true') throw new Error(`CI leaves nothing out, but "${title}" cannot run. ${obstacle}`);
  describe.skip(`${title} (skipped: ${obstacle})`, body);
}

export function describeWithLab(title: string, body: () => void): void {
  describeUnless(whyNoLab(), title, body);
}

/** One lab for all tests of the enclosing `describe`. Call the result inside a test or a later hook. */
export function useLab(): () => Lab {
  let lab: Lab;
  beforeAll(async () => {
    lab = await Lab.start();
  });
  afterAll(() => lab?.stop());
  return () => lab;
}
