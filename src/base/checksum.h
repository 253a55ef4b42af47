#pragma once

#include <isa-l/crc64.h>

#include <cstdint>

namespace octavo {

/// Tells contents apart, at the speed of memory. It is no defence against forgery.
inline std::int64_t checksum_of(const void* data, std::int64_t bytes, std::int64_t before = 0) {
  return static_cast<std::int64_t>(crc64_ecma_refl(before, static_cast<const unsigned char*>(data), bytes));
}

}  // namespace octavo
