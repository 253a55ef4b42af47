#include "data/file_stream.h"

#include "base/storage.h"

namespace octavo::detail {

Dataset read_files_in_turn(const std::vector<std::string>& patterns,
                           std::function<Stream(const std::string& path)> open) {
  return make_source([paths = match_files(patterns), open = std::move(open)] {
    return make_stream([&, path = paths.begin(), file = Stream()]() mutable -> std::optional<Element> {
      while (file || path != paths.end()) {
        if (!file) file = open(*path++);
        if (std::optional<Element> element = file->next()) return element;
        file = nullptr;
      }
      return std::nullopt;
    });
  });
}

}  // namespace octavo::detail
