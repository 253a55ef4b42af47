#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "ir/graph.h"
#include "octavo/tensor.h"

namespace octavo::detail {

/// Small tensors of numbers in one allocation, with their types kept apart. Making and freeing a Tensor for
/// each field of each record would cost more than reading it, and most records only ever go into a batch.
class PackedRow {
 public:
  struct Layout {
    /// Null if the types hold strings, or are too large to gain from packing.
    static std::shared_ptr<const Layout> of(const ir::Types& types);

    ir::Types types;
    std::vector<std::int64_t> offsets;  // one for each type, and then the size of all
  };

  PackedRow() = default;
  explicit PackedRow(std::shared_ptr<const Layout> layout)
      : layout_(std::move(layout)), bytes_(layout_->offsets.back()) {}

  explicit operator bool() const { return layout_ != nullptr; }
  bool has_layout_of(const PackedRow& other) const { return layout_ == other.layout_; }
  std::int64_t size() const { return std::ssize(bytes_); }
  /// Where to write one tensor's elements.
  std::byte* memory(std::size_t index) { return bytes_.data() + layout_->offsets[index]; }

  Tensors unpack() const;
  /// Joins rows of one layout along a new first axis.
  static Tensors stack(std::span<const PackedRow* const> rows);

 private:
  std::shared_ptr<const Layout> layout_;
  std::vector<std::byte> bytes_;
};

}  // namespace octavo::detail
