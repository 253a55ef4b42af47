#pragma once

// What the parser accepts, as plain data, from which the help and the completion scripts are written.

#include <string>
#include <vector>

namespace octavo::cli {

struct Parameter {
  std::string name;   ///< "--epochs", or "MODEL" for a positional one
  std::string value;  ///< such as "FILE", "LOSS,..." or "gzip|zlib"; empty for a switch
  std::string help;
  std::string heading;  ///< of its group in the help; empty for the main one
  bool required = false;

  bool is_flag() const { return name.starts_with('-'); }
};

struct Grammar {
  std::string name;  ///< "inspect"
  std::string path;  ///< "octavo data inspect"
  std::string summary;
  std::vector<Parameter> parameters{};
  std::vector<Grammar> commands{};
};

}  // namespace octavo::cli
