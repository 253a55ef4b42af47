#pragma once

// The protocol buffer tf.Example: a map from names to lists of bytes, floats or integers.
// What is malformed here is a BadRecord.

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "octavo/types.h"

namespace octavo {

/// The values are the numbers of tf.train.Feature's fields.
enum class ListKind : std::uint8_t { absent, bytes, floats, integers };

/// A feature as a record holds it, not yet decoded.
struct StoredFeature {
  std::int64_t count() const;
  /// Writes `count` elements; strings as views into the record. Floats need a floating type, and bytes
  /// `DType::string`. An integer that does not fit is refused.
  void decode(DType dtype, std::byte* to) const;

  std::string_view name{};
  ListKind kind = ListKind::absent;
  std::string_view list{};
};

/// Replaces `features` by those that have a list, in the record's order. Of two with one name, the later
/// one counts.
void split_example(std::string_view record, std::vector<StoredFeature>& features);

}  // namespace octavo
