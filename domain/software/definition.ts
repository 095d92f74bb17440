import type { KindDefinition } from '../resource/definition.js';

export const softwareDefinitions: KindDefinition[] = [];
