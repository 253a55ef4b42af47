#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "octavo/layer.h"

namespace octavo {

/// What all the models and wrappers of one file share while it is read. A scope that opens inside another
/// stands for the outer one.
class FileScope {
 public:
  FileScope();
  FileScope(const FileScope&) = delete;
  FileScope& operator=(const FileScope&) = delete;
  ~FileScope();

  /// The layer that was made before, if the file marks this one as shared.
  std::optional<Layer> find_shared(const Config& object) const;
  void remember(const Layer& layer);

  /// Refuses a file that lists too many calls.
  void count_listed_calls(std::int64_t calls);
  /// Refuses too much tracing: a few models that each call the next twice stand for millions of calls.
  void count_traced_calls(const Layer& layer, std::int64_t calls);

 private:
  FileScope* outermost_;
  std::map<std::string, Layer> made_;
  std::int64_t listed_ = 0, traced_ = 0;
};

}  // namespace octavo
