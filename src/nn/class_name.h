#pragma once

#include <algorithm>
#include <cstddef>

namespace octavo {

/// A string literal as a template's argument, for classes that differ in little but their names.
template <std::size_t size>
struct ClassName {
  constexpr ClassName(const char (&literal)[size]) {  // NOLINT(*-avoid-c-arrays)
    std::copy_n(literal, size, text);
  }
  char text[size]{};  // NOLINT(*-avoid-c-arrays)
};

}  // namespace octavo
