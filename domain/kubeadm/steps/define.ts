import { listSome } from '../../resource/text.js';
import type { NodeRef } from '../state/observed.js';

export interface StepText {
  /** The reason code in the status while the step runs. */
  reason: string;
  summary: string;
  downtime?: string | false;
  /** It only keeps the books, and so has no number in a plan or in the status. */
  isUnlisted?: boolean;
}

export interface OnNode {
  node: NodeRef;
}

export interface OnNodes {
  nodes: NodeRef[];
}

/** A kind of step. Its input goes into workflow history, so it holds names and hashes, and no settings. */
export function step<Input = object>(describe: (input: Input) => StepText): (input: Input) => StepText {
  return describe;
}

export const namesOf = (nodes: NodeRef[]): string => listSome(nodes.map(({ name }) => name));

export const API_RESTART = 'the API is down while it restarts, and pods keep running';
