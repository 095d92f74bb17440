#!/usr/bin/env node
import { CommanderError } from 'commander';
import { messageOf } from '../../domain/resource/problem.js';
import { warn } from './output.js';
import { createProgram } from './program.js';

const FAILURE = 1;
const WRONG_CALL = 2;

// A reader such as `head` may leave before we have finished.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : FAILURE));

try {
  await (await createProgram()).parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : WRONG_CALL;
  else {
    warn(process.env.METALFLOW_DEBUG && error instanceof Error ? `${error.stack}` : `error: ${messageOf(error)}`);
    process.exitCode = FAILURE;
  }
}
