#pragma once

// Runs of varints, a vector at a time. The high bit of a varint's byte says that another follows.

#include <cstdint>
#include <span>
#include <string_view>

namespace octavo {

std::int64_t count_varint_ends(std::string_view run);

/// Takes varints from the front of `run` while they have one or two bytes, as pixels and most tokens do, and
/// returns how many it wrote. It stops somewhat before a longer one, or the end of `run` or `to`. The byte
/// before `run` is read too, and must end a varint, as a field's tag and length do.
std::size_t take_short_varints(std::string_view& run, std::span<std::int32_t> to);

}  // namespace octavo
