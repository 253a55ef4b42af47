// The scripts with which bash, zsh and fish complete the command.

#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/suggestions.h"

namespace octavo::cli {
namespace {

using Kind = Suggestions::Kind;

/// The command itself, then all below it.
std::vector<const Grammar*> all_commands(const Grammar& command) {
  std::vector<const Grammar*> all{&command};
  for (const Grammar& inner : command.commands)
    std::ranges::copy(all_commands(inner), std::back_inserter(all));
  return all;
}

std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) result += '\\';
    result += letter;
  }
  return result;
}

/// In single quotes, as all three shells read them.
std::string in_quotes(std::string_view text) {
  std::string result = "'";
  for (const char letter : text) result += letter == '\'' ? "'\\''" : std::string(1, letter);
  return result + "'";
}

/// Every path such as 'octavo data inspect', by which a script finds the command that is being typed.
std::string inner_paths(const Grammar& root, const std::string& separator) {
  std::vector<std::string> paths;
  for (const Grammar* command : all_commands(root)) {
    if (command != &root) paths.push_back(in_quotes(command->path));
  }
  return join(paths, separator);
}

std::string bash_action(const Suggestions& suggestions) {
  const std::string words = in_quotes(join(suggestions.words, " "));
  switch (suggestions.kind) {
    case Kind::files:
      return "compopt -o default";
    case Kind::folders:
      return "compopt -o dirnames";
    case Kind::words:
      return "words=" + words;
    case Kind::list_of_words:
      return R"(before=${current%"${current##*,}"} words=)" + words;
    case Kind::nothing:
      break;
  }
  return ":";
}

std::string bash_script(const Grammar& root) {
  std::string values, flags, others;
  for (const Grammar* command : all_commands(root)) {
    const auto branch = [&](const std::string& rest, const std::string& action) {
      return fmt::format("    '{} {}) {} ;;\n", command->path, rest, action);
    };
    Suggestions names{Kind::words}, commands{Kind::words};
    for (const Parameter& parameter : command->parameters) {
      const std::string action = bash_action(suggestions_for(parameter));
      if (!parameter.is_flag()) {
        others += branch("/'*", action);
        continue;
      }
      names.words.push_back(parameter.name);
      if (!parameter.value.empty()) values += branch("/ " + parameter.name + " '*", action);
    }
    flags += branch("/ '*' -'*", bash_action(names));
    for (const Grammar& inner : command->commands) commands.words.push_back(inner.name);
    if (!commands.words.empty()) others += branch("/'*", bash_action(commands));
  }
  return fmt::format(R"(# Completion of octavo for bash, from `octavo completion bash`.
_octavo() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}}
  local command=octavo word words= before=
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case "$command $word" in {}) command+=" $word" ;; esac
  done
  # Bash makes three words of --flag=value.
  [[ $current == = ]] && current=
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  case "$command / $previous $current" in
{}{}{}  esac
  mapfile -t COMPREPLY < <(compgen -P "$before" -W "$words" -- "${{current#"$before"}}")
}}
complete -F _octavo octavo
)",
                     inner_paths(root, " | "), values, flags, others);
}

std::string zsh_action(const Suggestions& suggestions) {
  switch (suggestions.kind) {
    case Kind::files:
      return "_files";
    case Kind::folders:
      return "_files -/";
    case Kind::words:
      return "(" + join(suggestions.words, " ") + ")";
    case Kind::list_of_words:
      return "_sequence compadd - " + join(suggestions.words, " ");
    case Kind::nothing:
      break;
  }
  return " ";
}

std::string zsh_function_name(std::string path) {
  std::ranges::replace(path, ' ', '_');
  return '_' + path;
}

std::string zsh_function(const Grammar& command) {
  std::string text = zsh_function_name(command.path) + "() {\n";
  text += command.commands.empty()
              ? "  _arguments"
              : "  local curcontext=$curcontext state state_descr line\n  local -A opt_args\n  _arguments -C";
  for (const Parameter& parameter : command.parameters) {
    const bool takes_value = !parameter.value.empty();
    // A flag is offered again after its use, since some may be repeated.
    std::string spec = parameter.is_flag() ? fmt::format("*{}{}[{}]", parameter.name, takes_value ? "=" : "",
                                                         escaped(parameter.help, "[]:"))
                                           : "";
    if (takes_value)
      spec += fmt::format(":{}:{}", escaped(parameter.value, ":"), zsh_action(suggestions_for(parameter)));
    text += " \\\n    " + in_quotes(spec);
  }
  if (command.commands.empty()) return text + "\n}\n\n";

  text += " \\\n    ':command:->command' '*::argument:->argument' && return\n  local -a commands=(\n";
  for (const Grammar& inner : command.commands)
    text += "    " + in_quotes(inner.name + ':' + inner.summary) + '\n';
  return text + fmt::format(R"(  )
  case $state in
    command) _describe command commands ;;
    argument) (( $+functions[{0}_$words[1]] )) && {0}_$words[1] ;;
  esac
}}

)",
                            zsh_function_name(command.path));
}

std::string zsh_script(const Grammar& root) {
  std::string text = "#compdef octavo\n# Completion of octavo for zsh, from `octavo completion zsh`.\n\n";
  for (const Grammar* command : all_commands(root)) text += zsh_function(*command);
  return text + R"(# The file is either loaded from fpath, as the function itself, or sourced.
if [[ $funcstack[1] == _octavo ]]; then _octavo "$@"; else compdef _octavo octavo; fi
)";
}

std::string fish_action(const Suggestions& suggestions) {
  const std::string words = join(suggestions.words, " ");
  switch (suggestions.kind) {
    case Kind::files:
      return " -F";
    case Kind::folders:
      return " -f -a '(__fish_complete_directories)'";
    case Kind::words:
      return " -f -a " + in_quotes(words);
    case Kind::list_of_words:
      return " -f -a " + in_quotes("(__octavo_list " + words + ")");
    case Kind::nothing:
      break;
  }
  return " -f";
}

std::string fish_script(const Grammar& root) {
  std::string text = fmt::format(R"(# Completion of octavo for fish, from `octavo completion fish`.
function __octavo_in
    set -l path octavo
    for word in (commandline -opc)[2..]
        contains -- "$path $word" {}; and set path "$path $word"
    end
    test "$path" = "$argv"
end

function __octavo_list
    set -l before (commandline -ct | string replace -r -- '^--[^=]*=' '' | string match -r -- '.*,')
    printf '%s\n' "$before"$argv
end

complete -c octavo -f
)",
                                 inner_paths(root, " "));
  for (const Grammar* command : all_commands(root)) {
    const std::string start = fmt::format("complete -c octavo -n '__octavo_in {}'", command->path);
    for (const Grammar& inner : command->commands)
      text += fmt::format("{} -a {} -d {}\n", start, inner.name, in_quotes(inner.summary));
    for (const Parameter& parameter : command->parameters) {
      text += start;
      if (parameter.is_flag())
        text += " -l " + parameter.name.substr(2) + (parameter.value.empty() ? "" : " -r");
      if (!parameter.value.empty()) text += fish_action(suggestions_for(parameter));
      text += " -d " + in_quotes(parameter.help) + '\n';
    }
  }
  return text;
}

}  // namespace

void CompletionCommand::run() const {
  std::cout << (shell == "bash" ? bash_script : shell == "zsh" ? zsh_script : fish_script)(grammar());
}

}  // namespace octavo::cli
