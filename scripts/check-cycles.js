// Fails if imports, those of types included, form a cycle between files or between folders.
import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { cruise } from 'dependency-cruiser';

const SOURCE = ['domain', 'adapters', 'activities', 'workflows', 'worker', 'client', 'lab'];

// The library's own rule for folders overlooks a cycle between a folder and one inside it.
const folderOf = (file) => `${dirname(file).split('/').slice(0, 2).join('/')}/`;

/** For each file or folder, those that it imports, each with one import as an example. */
function graphOf(modules, nodeOf) {
  const graph = new Map(modules.map(({ source }) => [nodeOf(source), new Map()]));
  for (const { source, dependencies } of modules) {
    for (const { resolved } of dependencies) {
      const [from, to] = [nodeOf(source), nodeOf(resolved)];
      if (from !== to) graph.get(from).set(to, `${source} imports ${resolved}`);
    }
  }
  return graph;
}

function describeCycles(graph) {
  const cycles = [];
  const seen = new Set();
  const visit = (node, path) => {
    if (path.includes(node)) cycles.push([...path.slice(path.indexOf(node)), node]);
    if (seen.has(node)) return;
    seen.add(node);
    for (const next of graph.get(node).keys()) visit(next, [...path, node]);
  };
  for (const node of graph.keys()) visit(node, []);
  return cycles.map((cycle) => {
    const imports = cycle.slice(1).map((to, index) => graph.get(cycle[index]).get(to));
    return [`Cycle: ${cycle.join(' -> ')}`, ...imports].join('\n  ');
  });
}

const { output } = await cruise(SOURCE.filter(existsSync), {
  includeOnly: `^(${SOURCE.join('|')})/`,
  tsPreCompilationDeps: true,
  skipAnalysisNotInRules: true,
});
const cycles = [(file) => file, folderOf].flatMap((nodeOf) => describeCycles(graphOf(output.modules, nodeOf)));
for (const cycle of cycles) console.error(cycle);
process.exitCode = cycles.length > 0 ? 1 : 0;
