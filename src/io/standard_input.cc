#include "io/standard_input.h"

#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <vector>

#include "base/fail.h"
#include "io/scratch_file.h"

namespace octavo {
namespace {

struct CopyOfStandardInput {
  CopyOfStandardInput() {
    std::vector<char> piece(1 << 16);
    bool is_empty = true;
    while (const std::int64_t got = read(STDIN_FILENO, piece.data(), piece.size())) {
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) refuse("standard input cannot be read: {}", std::generic_category().message(errno));
      file.append({piece.data(), static_cast<std::size_t>(got)});
      is_empty = false;
    }
    if (is_empty) refuse("standard input is empty; pipe the data in, or name a file");
  }

  ScratchFile file{"standard input"};
};

}  // namespace

std::string openable_path(const std::string& path) {
  if (!is_standard_input(path)) return path;
  static const CopyOfStandardInput copy;
  return copy.file.path();
}

}  // namespace octavo
