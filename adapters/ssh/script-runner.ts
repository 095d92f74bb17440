import type { Problem, Remedy } from '../../domain/resource/problem.js';
import type { DetachedResult } from '../../domain/ssh/detached.js';
import type { Command, CommandResult, RunOptions } from './command.js';

/** How to report a command that fails. */
export interface FailureOptions {
  /** Completes "... failed", as in "Loading br_netfilter". */
  what: string;
  reason?: string;
  remedy?: Remedy;
}

/** The part of a host on which its file transfers and detached commands are built. */
export interface ScriptRunner {
  run(script: string, options?: RunOptions & Pick<Command, 'sink'>): Promise<CommandResult>;
  check(script: string, options: FailureOptions & RunOptions): Promise<string>;
  failure(options: FailureOptions, result: CommandResult | DetachedResult): Problem;
  problem(remedy: Remedy, reason: string, message: string): Problem;
  redact(text: string): string;
}
