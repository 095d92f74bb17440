import { compileTemplate, dataFromJson } from '../../domain/template/index.js';
import { templateData } from '../../domain/vino/template-data.js';
import { describeWithSharedData, hasSharedData, readShared } from '../support/shared-data.js';

const cases = hasSharedData ? JSON.parse(readShared('vino/template-cases.json')) : [{ name: 'each case' }];

describeWithSharedData('output recorded from Go and sprig', () => {
  test.each(cases)('$name', ({ model, template, data, expected, error }) => {
    const dialect = model === 'vino' ? 'current' : 'legacy';
    const value = model === 'json' ? dataFromJson(JSON.stringify(data)) : templateData(dialect, data);
    const render = () => compileTemplate(template)(value).toString();
    if (error) expect(render).toThrow(expect.objectContaining({ phase: error }));
    else expect(render()).toBe(expected);
  });
});
