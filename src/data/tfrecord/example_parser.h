#pragma once

#include <span>

#include "data/packed_row.h"
#include "data/tfrecord/example.h"
#include "data/tfrecord/serialized_tensor.h"
#include "octavo/tfrecord.h"

namespace octavo {

/// Turns records into the tensors of some features. For one thread at a time.
class ExampleParser {
 public:
  /// Refuses features that no record could satisfy.
  explicit ExampleParser(const std::vector<Feature>& features);

  Tensors parse(std::string_view record);
  Tensors parse_batch(std::span<const std::string_view> records);
  /// Whether the features are small, numeric and of fixed length, as `parse_packed` needs.
  bool can_pack() const { return layout_ != nullptr; }
  detail::PackedRow parse_packed(std::string_view record);

 private:
  struct Wanted : Feature {
    bool is_variable = false;
    std::int64_t fixed_count = 1;  // the product of the sizes that are known
  };
  /// A feature in the current record, checked against what is wanted.
  struct Found {
    const StoredFeature* stored = nullptr;  // null if it is missing
    std::int64_t count = 0;
    std::string_view raw{};
    std::optional<SerializedTensor> tensor{};
  };

  /// Searching a record for each of many features would take quadratic time, so it is sorted first.
  bool is_wide() const { return wanted_.size() > 32; }
  void split(std::string_view record);
  Found find(const Wanted& wanted) const;
  static Found measure(const Wanted& wanted, const StoredFeature& stored);
  static void write(const Wanted& wanted, const Found& found, std::byte* to);
  Tensor tensor_of(const Wanted& wanted) const;

  std::vector<Wanted> wanted_;
  std::shared_ptr<const detail::PackedRow::Layout> layout_;
  std::vector<StoredFeature> stored_;  // of the current record
};

}  // namespace octavo
