#include <algorithm>
#include <array>
#include <bit>

#include "engine/cpu/kernels/matmul/routines.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/kernels/matmul/packing.cc"
#include <hwy/foreach_target.h>  // must precede the other Highway headers

#include "engine/cpu/kernels/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::cpu::HWY_NAMESPACE {
namespace {

using One = hn::CappedTag<float, 1>;

constexpr std::int64_t line = 16;  // floats in a cache line

/// A block's rows are too short and too far apart for the processor to foresee, so they are asked for this
/// many rows early.
constexpr std::int64_t rows_ahead = 6;

HWY_INLINE void prefetch_row(const float* row, std::int64_t columns) {
  for (std::int64_t column = 0; column < columns; column += line) __builtin_prefetch(row + column);
}

void copy_rows(const float* from, std::int64_t from_stride, std::int64_t rows, std::int64_t columns,
               float* to, std::int64_t to_stride) {
  for (std::int64_t row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
    if (from_stride > columns && row + rows_ahead < rows)
      prefetch_row(from + rows_ahead * from_stride, columns);
    std::int64_t column = 0;
    for (; column + lanes <= columns; column += lanes) {
      hn::StoreU(hn::LoadU(Floats(), from + column), Floats(), to + column);
    }
    for (; column < columns; ++column) hn::StoreU(hn::LoadU(One(), from + column), One(), to + column);
  }
}

#if HWY_TARGET == HWY_SCALAR
constexpr std::int64_t patch_rows = 1, patch_columns = 1;

HWY_INLINE void transpose_patch(const float* from, std::int64_t, float* to, std::int64_t) { *to = *from; }
#else
using Quad = hn::FixedTag<float, 4>;
using PatchColumn = hn::CappedTag<float, 8>;
constexpr std::int64_t patch_rows = hn::MaxLanes(PatchColumn()), patch_columns = 4;

/// Four floats of one row and, in a wider vector, those four rows further down.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_quads(Tag tag, const float* from, std::int64_t stride) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, from);
  } else {
    return hn::Combine(tag, hn::LoadU(Quad(), from + 4 * stride), hn::LoadU(Quad(), from));
  }
}

HWY_INLINE void transpose_patch(const float* from, std::int64_t from_stride, float* to,
                                std::int64_t to_stride) {
  const PatchColumn tag;
  const auto r0 = load_quads(tag, from, from_stride), r1 = load_quads(tag, from + from_stride, from_stride),
             r2 = load_quads(tag, from + 2 * from_stride, from_stride),
             r3 = load_quads(tag, from + 3 * from_stride, from_stride);
  const auto even_low = hn::InterleaveLower(tag, r0, r2), even_high = hn::InterleaveUpper(tag, r0, r2),
             odd_low = hn::InterleaveLower(tag, r1, r3), odd_high = hn::InterleaveUpper(tag, r1, r3);
  hn::StoreU(hn::InterleaveLower(tag, even_low, odd_low), tag, to);
  hn::StoreU(hn::InterleaveUpper(tag, even_low, odd_low), tag, to + to_stride);
  hn::StoreU(hn::InterleaveLower(tag, even_high, odd_high), tag, to + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(tag, even_high, odd_high), tag, to + 3 * to_stride);
}
#endif

/// `rows` and `columns` are those of the source.
void transpose(const float* from, std::int64_t from_stride, std::int64_t rows, std::int64_t columns,
               float* to, std::int64_t to_stride) {
  const std::int64_t whole_rows = rows - rows % patch_rows, whole_columns = columns - columns % patch_columns;
  for (std::int64_t row = 0; row < whole_rows; row += patch_rows) {
    for (std::int64_t column = 0; column < whole_columns; column += patch_columns) {
      const float* const patch = from + row * from_stride + column;
      if (column % line == 0 && row + patch_rows < whole_rows) {
        for (std::int64_t i = 0; i < patch_rows; ++i)
          __builtin_prefetch(patch + (patch_rows + i) * from_stride, 0, 2);
      }
      transpose_patch(patch, from_stride, to + column * to_stride + row, to_stride);
    }
  }
  for (std::int64_t row = whole_columns == columns ? whole_rows : 0; row < rows; ++row) {
    for (std::int64_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column) {
      to[column * to_stride + row] = from[row * from_stride + column];
    }
  }
}

void copy(MatrixView from, std::int64_t rows, std::int64_t columns, float* to, std::int64_t stride) {
  from.transposed ? transpose(from.data, from.stride, columns, rows, to, stride)
                  : copy_rows(from.data, from.stride, rows, columns, to, stride);
}

/// For each byte, the positions of its clear bits.
constexpr auto clear_bits = [] {
  std::array<std::array<std::uint8_t, 8>, 256> table{};
  for (unsigned bits = 0; bits < table.size(); ++bits) {
    for (std::uint8_t bit = 0, count = 0; bit < 8; ++bit) {
      if ((bits >> bit & 1U) == 0) table[bits][count++] = bit;
    }
  }
  return table;
}();

void list_nonzeros(const float* from, std::int64_t stride, std::int64_t rows, std::int64_t columns,
                   const Nonzeros& to) {
  using Group = hn::CappedTag<float, Nonzeros::slack>;
  constexpr std::int64_t group = hn::MaxLanes(Group());
  constexpr unsigned absent_lanes = 0xffU << group & 0xffU;
  const hn::Rebind<std::uint8_t, Group> bytes;
  const hn::RebindToSigned<Group> ints;
  const auto [values, positions, ends] = to;
  std::int64_t count = 0;
  for (std::int64_t row = 0; row < rows; ++row, from += stride) {
    if (row + rows_ahead < rows) prefetch_row(from + rows_ahead * stride, columns);
    std::int64_t column = 0;
    for (auto first = hn::Zero(bytes); column + group <= columns; column += group) {
      const auto x = hn::LoadU(Group(), from + column);
      std::uint8_t zeros[8];
      hn::StoreMaskBits(Group(), hn::Eq(x, hn::Zero(Group())), zeros);
      const auto kept = hn::LoadU(bytes, clear_bits[zeros[0] | absent_lanes].data());
      hn::StoreU(hn::TableLookupLanes(x, hn::IndicesFromVec(Group(), hn::PromoteTo(ints, kept))), Group(),
                 values + count);
      hn::StoreU(hn::Add(kept, first), bytes, positions + count);
      count += group - std::popcount(zeros[0]);
      first = hn::Add(first, hn::Set(bytes, group));
    }
    for (; column < columns; ++column) {
      values[count] = from[column];
      positions[count] = static_cast<std::uint8_t>(column);
      count += from[column] != 0 ? 1 : 0;
    }
    ends[row] = static_cast<std::int32_t>(count);
  }
}

}  // namespace

const Packing* choose_packing() {
  static constexpr Packing routines{copy, list_nonzeros};
  return &routines;
}

}  // namespace octavo::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::cpu {

HWY_EXPORT(choose_packing);

const Packing& packing_routines() { return *HWY_DYNAMIC_DISPATCH(choose_packing)(); }

}  // namespace octavo::cpu
#endif
