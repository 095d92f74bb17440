export const MIB = 1024 * 1024;

export const MAX_FILE_BYTES = 16 * MIB;
export const MAX_DEPTH = 100;
/** How much all the aliases of one file may stand for, in characters of JSON. */
export const MAX_ALIASED_CHARACTERS = 4 * MIB;

export const TOO_LARGE = `the file is larger than the limit of ${MAX_FILE_BYTES / MIB} MiB; split it into several`;
export const TOO_DEEP = `maps and lists are nested deeper than the limit of ${MAX_DEPTH} levels`;
