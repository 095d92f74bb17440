export { checkManifests } from './check.js';
export { decodeText } from './encoding.js';
export { readManifests, type SourceManifest } from './read.js';
export { parseYaml } from './yaml.js';
