#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

#include "octavo/dataset.h"
#include "octavo/error.h"

namespace octavo::testing {

inline std::string_view bytes_of(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// The path of a file in memory that holds the bytes until the next call.
inline std::string file_with(std::string_view bytes) {
  static const int descriptor = memfd_create("input", 0);
  if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    std::abort();
  return "/proc/self/fd/" + std::to_string(descriptor);
}

/// Reads on past bad records, as `ignore_errors` does. Any other exception is left to the caller.
inline void read_through(const Dataset& dataset) {
  constexpr int most_elements = 2000;
  DatasetIterator elements = dataset.iterator();
  for (int i = 0; i < most_elements; ++i) {
    try {
      if (!elements.next()) return;
    } catch (const BadRecord&) {
      continue;
    }
  }
}

}  // namespace octavo::testing
