#pragma once

#include <string>
#include <vector>

#include "cli/grammar.h"

namespace octavo::cli {

/// What a shell can offer as a parameter's value.
struct Suggestions {
  enum class Kind { nothing, files, folders, words, list_of_words };

  Kind kind = Kind::nothing;
  std::vector<std::string> words{};
};

/// It goes by what the help calls the value, such as FILE or OPTIMIZER.
Suggestions suggestions_for(const Parameter& parameter);

}  // namespace octavo::cli
