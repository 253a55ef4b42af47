// Parses the command line, and turns what goes wrong into a message and an exit status.

#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/flags.h"
#include "cli/help.h"
#include "cli/read_grammar.h"
#include "octavo/error.h"

namespace octavo::cli {
namespace {

constexpr int exit_fault = 1, exit_bad_input = 2;

const CLI::App& innermost_command(const CLI::App& app) {
  return app.get_subcommands().empty() ? app : innermost_command(*app.get_subcommands().front());
}

int run(int argc, char** argv) {
  CLI::App app("Trains Keras models on TPU, GPU or CPU, without Python", "octavo");
  app.set_help_flag("-h,--help", "Print this help");
  app.set_version_flag("--version", version_text())
      ->description("Print the version, and the optional parts of this build");
  app.require_subcommand(0, 1);
  add_commands(app);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) {
      std::cerr << help_text(grammar_of(app));
      return exit_bad_input;
    }
  } catch (const CLI::CallForHelp&) {
    std::cout << help_text(grammar_of(innermost_command(app)));
  } catch (const CLI::ParseError& error) {
    if (app.exit(error) != 0) return exit_bad_input;
  }
  if (!std::cout.flush()) throw Error("cannot write to standard output");
  return 0;
}

int report(const char* message, int status) {
  std::cerr << "octavo: " << message << '\n';
  return status;
}

}  // namespace
}  // namespace octavo::cli

int main(int argc, char** argv) {
  namespace cli = octavo::cli;
  try {
    return cli::run(argc, argv);
  } catch (const octavo::InvalidInput& error) {
    return cli::report(error.what(), cli::exit_bad_input);
  } catch (const std::bad_alloc&) {
    return cli::report("out of memory", cli::exit_fault);
  } catch (const std::exception& error) {
    return cli::report(error.what(), cli::exit_fault);
  }
}
