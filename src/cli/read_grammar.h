#pragma once

// From CLI11's definitions to a Grammar. It is a header so that no further file has to compile CLI11.

#include <CLI/CLI.hpp>

#include "cli/grammar.h"

namespace octavo::cli {

inline Parameter parameter_of(const CLI::Option& option, const std::string& heading) {
  std::string help = option.get_description();
  for (const CLI::Option* other : option.get_needs()) help += "; needs " + other->get_name();
  for (const CLI::Option* other : option.get_excludes()) help += "; not with " + other->get_name();
  const bool is_switch = option.get_items_expected_max() == 0;
  return {option.get_name(), is_switch ? "" : option.get_type_name(), help, heading, option.get_required()};
}

inline Grammar grammar_of(const CLI::App& app) {
  Grammar grammar{app.get_name(), app.get_name(), app.get_description()};
  for (const CLI::App* outer = app.get_parent(); outer != nullptr; outer = outer->get_parent())
    grammar.path.insert(0, outer->get_name() + " ");
  const auto add_options = [&grammar](const CLI::App& owner, const std::string& heading) {
    for (const CLI::Option* option : owner.get_options()) {
      if (option != owner.get_help_ptr()) grammar.parameters.push_back(parameter_of(*option, heading));
    }
  };
  add_options(app, "");
  grammar.parameters.push_back(parameter_of(*app.get_help_ptr(), ""));
  // To CLI11, a group of options is a command without a name.
  for (const CLI::App* inner : app.get_subcommands({})) {
    if (inner->get_name().empty()) {
      add_options(*inner, inner->get_group());
    } else {
      grammar.commands.push_back(grammar_of(*inner));
    }
  }
  return grammar;
}

}  // namespace octavo::cli
