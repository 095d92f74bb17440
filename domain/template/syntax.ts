import type { Value } from './values.js';

export type Statement =
  | { readonly kind: 'text'; readonly offset: number; readonly text: string }
  | { readonly kind: 'action'; readonly offset: number; readonly pipeline: Pipeline }
  | { readonly kind: 'break' | 'continue'; readonly offset: number }
  | { readonly kind: 'template'; readonly offset: number; readonly name: string; readonly pipeline?: Pipeline }
  | Control;

export interface Control {
  readonly kind: 'if' | 'with' | 'range';
  readonly offset: number;
  readonly pipeline: Pipeline;
  readonly body: readonly Statement[];
  readonly otherwise: readonly Statement[];
}

export interface Pipeline {
  readonly variables: readonly string[];
  /** `=` rather than `:=`. */
  readonly assigns: boolean;
  readonly commands: readonly Command[];
}

export interface Command {
  readonly head: Operand;
  readonly args: readonly Operand[];
}

export type Term =
  | { readonly kind: 'literal'; readonly value: Value }
  | { readonly kind: 'dot' }
  | { readonly kind: 'variable' | 'function'; readonly name: string }
  | { readonly kind: 'group'; readonly pipeline: Pipeline };

/** A term and the chain of fields after it: `.a.b` is a dot with two fields. */
export type Operand = Term & { readonly offset: number; readonly fields: readonly string[] };

export interface Program {
  readonly main: readonly Statement[];
  readonly definitions: ReadonlyMap<string, readonly Statement[]>;
}
