#pragma once

#include <cstdint>
#include <vector>

namespace octavo {

using Ints = std::vector<std::int64_t>;

/// `count` items from `first` on, or all the rest.
template <class T>
std::vector<T> subvector(const std::vector<T>& items, std::int64_t first, std::int64_t count = -1) {
  return {items.begin() + first, count < 0 ? items.end() : items.begin() + first + count};
}

/// The items at those positions.
template <class T>
std::vector<T> items_at(const std::vector<T>& items, const Ints& positions) {
  std::vector<T> found;
  for (const std::int64_t position : positions) found.push_back(items[position]);
  return found;
}

template <class T, class... Rest>
std::vector<T> joined(std::vector<T> first, const Rest&... rest) {
  (first.insert(first.end(), rest.begin(), rest.end()), ...);
  return first;
}

}  // namespace octavo
