#pragma once

#include "octavo/config.h"

namespace octavo::testing {

/// Replaces the value that comes `countdown` values into the tree.
inline Config with_replaced(const Config& config, std::int64_t& countdown, const Config& replacement) {
  if (countdown-- == 0) return replacement;
  if (config.is_list()) {
    Config::List items;
    for (const Config& item : config.as_list()) items.push_back(with_replaced(item, countdown, replacement));
    return items;
  }
  if (!config.is_object()) return config;
  Config::Object members;
  for (const auto& [key, value] : config.as_object())
    members.emplace_back(key, with_replaced(value, countdown, replacement));
  return members;
}

/// Values that few places in a config expect.
inline const Config::List& wrong_values() {
  static const Config::List values{
      Config(), 0, -1, 1LL << 62, 0.5, true, "", Config::List{}, Config::List{0, 0}, Config::Object{}};
  return values;
}

}  // namespace octavo::testing
