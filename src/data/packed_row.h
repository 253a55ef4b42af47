#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "ir/graph.h"
#include "octavo/tensor.h"

namespace octavo::detail {

/// Small tensors in one allocation, with their types kept apart. Making and freeing a Tensor for
/// each field of each record would cost more than reading it, and most records only ever go into a batch.
class PackedRow {
 public:
  struct Layout {
    explicit Layout(ir::Types all);
    /// Null if the types hold strings, or are too large to gain from packing.
    static std::shared_ptr<const Layout> of(const ir::Types& types);

    ir::Types types;
    std::vector<std::int64_t> offsets;  // one for each type, and then the size of all
  };

  PackedRow() = default;
  /// `text_bytes` is the room to reserve for strings.
  explicit PackedRow(std::shared_ptr<const Layout> layout, std::size_t text_bytes = 0)
      : layout_(std::move(layout)) {
    bytes_.reserve(layout_->offsets.back() + text_bytes);
    bytes_.resize(layout_->offsets.back());
  }

  explicit operator bool() const { return layout_ != nullptr; }
  bool has_layout_of(const PackedRow& other) const {
    return layout_ == other.layout_ || layout_->types == other.layout_->types;
  }
  std::int64_t size() const { return std::ssize(bytes_); }
  std::size_t text_bytes() const { return bytes_.size() - layout_->offsets.back(); }
  /// Where to write one tensor's numbers. Setting a string may move it.
  std::byte* memory(std::size_t index) { return bytes_.data() + layout_->offsets[index]; }
  const std::byte* memory(std::size_t index) const { return bytes_.data() + layout_->offsets[index]; }
  /// One element of a tensor of strings.
  void set_string(std::size_t index, std::size_t element, std::string_view text);
  std::string_view string(std::size_t index, std::size_t element) const;

  Tensors unpack() const;
  /// Joins rows of one layout along a new first axis.
  static Tensors stack(std::span<const PackedRow* const> rows);

 private:
  static Tensor strings_of(std::span<const PackedRow* const> rows, std::size_t index, const Shape& shape);

  std::shared_ptr<const Layout> layout_;
  std::vector<std::byte> bytes_;  // the tensors, and then the text of their strings
};

}  // namespace octavo::detail
