import type { Command } from 'commander';
import { withSession } from './command.js';

/** Each asks `metalflow __complete`, so a saved script knows later commands too. With no answer, it offers files. */
export const COMPLETION_SCRIPTS = {
  bash: `_metalflow() {
  local IFS=$'\\n'
  COMPREPLY=($(metalflow __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _metalflow metalflow`,

  zsh: `_metalflow() {
  local -a candidates
  candidates=(\${(f)"$(metalflow __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( \${#candidates} )); then compadd -a candidates; else _files; fi
}
compdef _metalflow metalflow`,

  fish: `function __metalflow_complete
  set -l words (commandline -opc)
  set -l current (commandline -ct)
  set -l candidates (metalflow __complete -- $words[2..] "$current" 2>/dev/null)
  if set -q candidates[1]; printf '%s\\n' $candidates; else; __fish_complete_path "$current"; end
end
complete -c metalflow -f -a '(__metalflow_complete)'`,
};

const NAMES_TIMEOUT_MS = 3_000;

/** The resources' names, or none if the cluster does not answer soon. */
async function resourceNames(command: Command, words: string[]): Promise<string[]> {
  if (command.parseOptions(words.filter((word) => word !== '=')).operands.length > 0) return [];
  const { listResources } = await import('../resources/status.js');
  const found = await withSession(command.opts(), (session) => {
    setTimeout(() => process.exit(0), NAMES_TIMEOUT_MS).unref();
    return listResources(session, session.namespace);
  });
  return [...new Set(found.map(({ resource }) => resource.metadata.name))];
}

async function choicesAfter(command: Command, words: string[], current: string): Promise<readonly string[]> {
  const [first, ...rest] = words;
  const subcommand = command.commands.find((candidate) => candidate.name() === first);
  if (subcommand) return choicesAfter(subcommand, rest, current);

  const help = command.createHelp();
  const flags = help.visibleOptions(command);
  // bash splits --flag=value into three words.
  const previous = words.findLast((word) => word !== '=');
  const awaitingValue = previous && flags.find((flag) => flag.required && [flag.long, flag.short].includes(previous));
  if (awaitingValue) return awaitingValue.argChoices ?? [];
  if (current.startsWith('-')) return flags.flatMap((flag) => flag.long ?? []);
  if (command.commands.length > 0) return first ? [] : help.visibleCommands(command).map((each) => each.name());
  if (command.registeredArguments[0]?.name() === 'name') return resourceNames(command, words).catch(() => []);
  return command.registeredArguments.flatMap((argument) => argument.argChoices ?? []);
}

/** What the last of `words`, the command line after `metalflow`, could become. */
export async function candidatesFor(program: Command, words: string[]): Promise<string[]> {
  const current = words.at(-1) ?? '';
  return (await choicesAfter(program, words.slice(0, -1), current)).filter((choice) => choice.startsWith(current));
}
