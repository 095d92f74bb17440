import { leavesOf } from '../resource/documents.js';
import { digestOf } from '../resource/names.js';
import { Problem, type Obstacle } from '../resource/problem.js';
import type { InputRef, ReadInput } from './feature.js';
import type { Settings } from './pools.js';
import { features } from './schema.js';
import { pick } from './settings.js';

/** What the ConfigMaps and Secrets that go onto the nodes hold. It never enters a payload or a status. */
export interface NodeInputs {
  /** What stands for them in the settings. */
  state: Partial<Settings>;
  contents: Map<object, unknown>;
  /** By path, a master's copies of the accepted contents. */
  copies?: Map<string, Buffer>;
  /** What a program must not be quoted with. */
  secretWords: string[];
  /** The first reason why some of them cannot be used. The other features' are there all the same. */
  obstacle?: Obstacle;
}

export const NO_INPUTS: NodeInputs = { state: {}, contents: new Map(), secretWords: [] };

/** Every object that the settings name. */
export function inputsOf(settings: Settings): InputRef[] {
  return features.flatMap((each) => each.inputs?.(settings) ?? []);
}

export function nodeInputsOf(settings: Settings): InputRef[] {
  return features.flatMap((each) => (each.resolve && each.inputs?.(settings)) ?? []);
}

export function resolveInputs(settings: Settings, read: ReadInput): NodeInputs {
  const inputs: NodeInputs = { state: {}, contents: new Map(), secretWords: [] };
  for (const each of features) {
    try {
      const { state, contents, secretWords = [] } = each.resolve?.(settings, read) ?? {};
      Object.assign(inputs.state, state);
      inputs.contents.set(each, contents);
      inputs.secretWords = inputs.secretWords.concat(secretWords);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      inputs.obstacle ??= error.toObstacle();
    }
  }
  return inputs;
}

/** Changes with anything that the inputs put onto the nodes. */
export function inputStateDigestOf(settings: Settings): string {
  const keys = features.flatMap((each) => (each.resolve ? Object.keys(each.state) : []));
  return digestOf(leavesOf(pick(settings, keys)));
}

export function copiesOf(settings: Settings): string[] {
  return features.flatMap((each) => each.copies?.(settings) ?? []);
}

/** The state that a cluster takes while its change is held. `inputs` were read for the accepted settings. */
export function refreshedStateOf(accepted: Settings, { state }: NodeInputs): Partial<Settings> {
  return Object.assign({}, ...features.map((each) => each.refresh?.(accepted, { ...accepted, ...state }))) as object;
}
