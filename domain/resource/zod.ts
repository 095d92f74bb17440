// The build bundles this file. Loaded as it comes, the library's 95 modules delay every command.
export { z } from 'zod';
