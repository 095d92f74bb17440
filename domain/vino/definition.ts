import type { KindDefinition } from '../resource/definition.js';

export const vinoDefinitions: KindDefinition[] = [];
