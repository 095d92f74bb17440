import { transitionBetween, type Transition } from '../node/compare.js';
import type { NodeDescription } from '../node/context.js';
import type { NodeItem } from '../node/items.js';
import { NOTHING_OBSERVED } from '../node/observed.js';
import { renderItems, type Renderer, type Rendering } from '../node/render.js';
import { NO_INPUTS } from './inputs.js';
import { poolNameOf, settingsOn, type Settings } from './pools.js';
import { features } from './schema.js';

/** What a node should have. `settings` have its pool merged in. */
export function renderNode(
  settings: Settings,
  node: NodeDescription,
  seen = NOTHING_OBSERVED,
  { contents, copies } = NO_INPUTS,
): Rendering {
  const renderers = features.map(
    (each): Renderer =>
      (context) =>
        each.render?.(settings, context, { contents: contents.get(each), copyOf: (path) => copies?.get(path) }) ?? [],
  );
  return renderItems(renderers, node, seen);
}

/** What a running node goes through from one of its settings to others, as far as the settings alone can tell. */
function transitionOf(
  before: Settings,
  after: Settings,
  isMaster: boolean,
  picks?: (item: NodeItem) => boolean,
): Transition {
  const [from = [], to = []] = [before, after].map((settings) =>
    renderNode(settings, { isMaster, isMember: true, hasContainerd: true }).items.filter(picks ?? Boolean),
  );
  return transitionBetween(from, to);
}

export interface NamedNode {
  name: string;
  controlPlane: boolean;
}

/** What each node goes through between two settings. Nodes of one role and pool share the answer. */
export function transitionsOf(
  before: Settings,
  after: Settings,
  picks?: (item: NodeItem) => boolean,
): (node: NamedNode) => Transition {
  const known = new Map<string, Transition>();
  return ({ name, controlPlane }) => {
    const kind = JSON.stringify([controlPlane, poolNameOf(before, name), poolNameOf(after, name)]);
    const transition =
      known.get(kind) ?? transitionOf(settingsOn(before, name), settingsOn(after, name), controlPlane, picks);
    known.set(kind, transition);
    return transition;
  };
}
