#pragma once

// The commands and their flags. Only flags.cc and main.cc include CLI11, which is slow to compile.

namespace CLI {
class App;
}

namespace octavo::cli {

/// A command runs when `app` has parsed a line that names it.
void add_commands(CLI::App& app);

}  // namespace octavo::cli
