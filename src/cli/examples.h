#pragma once

#include <string>
#include <vector>

namespace octavo::cli {

struct Example {
  const char *purpose, *line;
};

/// What --help shows for a command such as "octavo data inspect". A test runs every line.
const std::vector<Example>& examples_of(const std::string& path);

}  // namespace octavo::cli
