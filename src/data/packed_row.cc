#include "data/packed_row.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/numbers.h"
#include "tensor/host.h"

namespace octavo::detail {

namespace {

/// It stands where a tensor of strings has a view.
struct StringPlace {
  std::size_t offset, size;
};
static_assert(sizeof(StringPlace) == sizeof(std::string_view));

}  // namespace

PackedRow::Layout::Layout(ir::Types all) : types(std::move(all)), offsets{0} {
  constexpr std::int64_t alignment = sizeof(float);
  for (const ir::Type& type : types) offsets.push_back(round_up(offsets.back() + type.bytes(), alignment));
}

std::shared_ptr<const PackedRow::Layout> PackedRow::Layout::of(const ir::Types& types) {
  constexpr std::int64_t most_bytes = 32 << 10;
  const auto suits = [](const ir::Type& type) {
    return type.dtype != DType::string && type.size() > 0 && type.bytes() <= most_bytes;
  };
  if (!std::ranges::all_of(types, suits)) return nullptr;
  const auto layout = std::make_shared<const Layout>(types);
  return layout->offsets.back() <= most_bytes ? layout : nullptr;
}

void PackedRow::set_string(std::size_t index, std::size_t element, std::string_view text) {
  const StringPlace place{bytes_.size(), text.size()};
  std::memcpy(memory(index) + element * sizeof place, &place, sizeof place);
  const std::span<const std::byte> added = std::as_bytes(std::span(text));
  bytes_.insert(bytes_.end(), added.begin(), added.end());
}

std::string_view PackedRow::string(std::size_t index, std::size_t element) const {
  StringPlace place{};
  std::memcpy(&place, memory(index) + element * sizeof place, sizeof place);
  return {reinterpret_cast<const char*>(bytes_.data()) + place.offset, place.size};
}

Tensor PackedRow::strings_of(std::span<const PackedRow* const> rows, std::size_t index, const Shape& shape) {
  const std::size_t each = rows.front()->layout_->types[index].size();
  std::vector<std::string_view> strings;
  strings.reserve(rows.size() * each);
  for (const PackedRow* row : rows) {
    for (std::size_t i = 0; i < each; ++i) strings.push_back(row->string(index, i));
  }
  return make_string_tensor(shape, strings);
}

Tensors PackedRow::unpack() const {
  Tensors tensors;
  tensors.reserve(layout_->types.size());
  for (const ir::Type& type : layout_->types) {
    if (type.dtype == DType::string) {
      tensors.push_back(strings_of(std::array{this}, tensors.size(), type.shape));
      continue;
    }
    const std::byte* const from = memory(tensors.size());
    tensors.push_back(make_host_tensor(type.dtype, type.shape,
                                       [&](std::byte* to) { std::memcpy(to, from, type.bytes()); }));
  }
  return tensors;
}

Tensors PackedRow::stack(std::span<const PackedRow* const> rows) {
  const Layout& layout = *rows.front()->layout_;
  Tensors tensors;
  for (const ir::Type& type : layout.types) {
    const Shape shape = joined(Shape{std::ssize(rows)}, type.shape);
    if (type.dtype == DType::string) {
      tensors.push_back(strings_of(rows, tensors.size(), shape));
      continue;
    }
    const std::int64_t offset = layout.offsets[tensors.size()], bytes = type.bytes();
    const auto copy_rows = [&](std::byte* to) {
      // After a shuffle the rows are out of the cache, and too short for the processor to see them coming.
      constexpr std::int64_t rows_ahead = 2, cache_line = 64, most_fetched = 1024;
      for (std::size_t i = 0; i < rows.size(); ++i) {
        const std::byte* const coming =
            rows[std::min(i + rows_ahead, rows.size() - 1)]->bytes_.data() + offset;
        for (std::int64_t at = 0; at < std::min(bytes, most_fetched); at += cache_line)
          __builtin_prefetch(coming + at);
        std::memcpy(to + i * bytes, rows[i]->bytes_.data() + offset, bytes);
      }
    };
    tensors.push_back(make_host_tensor(type.dtype, shape, copy_rows));
  }
  return tensors;
}

}  // namespace octavo::detail
