import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import tseslint from 'typescript-eslint';

const SOURCE = ['domain', 'adapters', 'workflows', 'activities', 'worker', 'client', 'lab'].map(
  (folder) => `${folder}/**/*.ts`,
);

const topLevel = (...folders) => `^(\\.\\./)+(${folders.join('|')})/`;
const notTheLab = {
  regex: topLevel('test', 'bench', 'lab'),
  message: 'The product never imports tests or test hosts.',
};
const oneWay = (...folders) => ({
  regex: topLevel(...folders),
  message: 'Imports point one way: worker and client, then workflows and activities, then adapters, then domain.',
});

function importRules(folder, ...patterns) {
  return {
    files: [`${folder}/**/*.ts`],
    rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns: [notTheLab, ...patterns] }] },
  };
}

export default defineConfig(
  { ignores: ['dist', '.cache', 'coverage'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { rules: { complexity: ['error', 20] } },
  {
    files: SOURCE,
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-non-null-assertion': 'error',
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }],
      eqeqeq: 'error',
    },
  },
  {
    files: ['test/**/*.ts', 'bench/**/*.ts'],
    extends: [tseslint.configs.recommended],
    languageOptions: { globals: globals.jest },
    rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }] },
  },
  importRules('domain', oneWay('adapters', 'workflows', 'activities', 'worker', 'client'), {
    regex: '^(@temporalio/|@kubernetes/|ssh2$|node:(fs|net|https?|child_process|dns|os))',
    allowTypeImports: true,
    message: 'The domain is pure.',
  }),
  importRules('adapters', oneWay('workflows', 'activities', 'worker', 'client')),
  importRules('workflows', oneWay('adapters', 'worker', 'client'), {
    regex: `${topLevel('activities')}|^node:`,
    allowTypeImports: true,
    message: 'Workflows run in a sandbox, and import only the types of activities.',
  }),
  importRules('activities', oneWay('workflows', 'worker', 'client')),
  importRules('worker', oneWay('client')),
  importRules('client'),
);
