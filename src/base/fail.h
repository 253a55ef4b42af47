#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "octavo/error.h"

namespace octavo {

/// Throws for something the caller can correct.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw InvalidInput(fmt::format(message, std::forward<Args>(args)...));
}

/// The same, for one damaged part of a file that a dataset may skip.
template <class... Args>
[[noreturn]] void refuse_record(fmt::format_string<Args...> message, Args&&... args) {
  throw BadRecord(fmt::format(message, std::forward<Args>(args)...));
}

/// Throws for a fault in the machine, a plugin or Octavo itself.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

/// Runs `action`, and puts `subject` (a file, a layer) in front of any refusal.
template <class Action>
decltype(auto) concerning(const std::string& subject, const Action& action) {
  try {
    return action();
  } catch (const BadRecord& error) {
    refuse_record("{}: {}", subject, error.what());
  } catch (const InvalidInput& error) {
    refuse("{}: {}", subject, error.what());
  }
}

}  // namespace octavo
