import { Option } from 'commander';

export function stateDirFlag(): Option {
  return new Option(
    '--state-dir <folder>',
    "the stack's folder (default: $METALFLOW_STATE_DIR, then ~/.local/state/metalflow)",
  );
}
