#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <string>

namespace octavo {

/// Keras's bar, in a terminal's colours. `total` is positive.
inline std::string progress_bar(std::int64_t done, std::int64_t total) {
  constexpr std::int64_t width = 20;
  const std::int64_t filled = width * std::min(done, total) / total;
  return fmt::format("\033[32m{:━<{}}\033[37m{:━<{}}\033[0m", "", filled, "", width - filled);
}

}  // namespace octavo
