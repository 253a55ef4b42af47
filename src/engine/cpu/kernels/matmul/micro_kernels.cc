#include <algorithm>

#include "base/numbers.h"
#include "engine/cpu/kernels/matmul/routines.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/kernels/matmul/micro_kernels.cc"
#include <hwy/foreach_target.h>  // must precede the other Highway headers

#include "engine/cpu/kernels/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::cpu::HWY_NAMESPACE {
namespace {

// One row of sums needs eight vectors to hide the latency of a multiply-add.
constexpr int panel_vectors = lanes == 4 ? 16 : 8;
constexpr std::int64_t panel_width = panel_vectors * lanes;
constexpr std::int64_t panel_depth = lanes > 8 ? 56 : 104;  // a panel leaves a little of 32 KiB free

using PanelRow = RegisterTile<1, panel_vectors>;

void multiply_dense(const float* block, const PanelMatmul& matmul) {
  for (std::int64_t row = 0; row < matmul.rows; ++row) {
    float* const sums = matmul.sums + row * panel_width;
    PanelRow tile;
    matmul.from_zero ? tile.clear() : tile.load(sums, 0);
    tile.accumulate(block + row * panel_depth, 0, 1, matmul.panel, panel_width, matmul.depth);
    tile.store(sums, 0);
  }
}

void multiply_sparse(const Nonzeros& block, const PanelMatmul& matmul) {
  const auto [values, columns, ends] = block;
  const float* const panel = matmul.panel;
  const std::int64_t rows = matmul.rows;
  const bool from_zero = matmul.from_zero;
  Prefetcher prefetcher(matmul.upcoming, rows);
  float* sums = matmul.sums;
  for (std::int64_t row = 0, at = 0; row < rows; ++row, sums += panel_width) {
    prefetcher.step();
    PanelRow tile;
    if (from_zero) {
      tile.clear();
    } else {
      tile.load(sums, 0);
    }
    for (const std::int64_t end = ends[row]; at < end; ++at) {
      tile.accumulate(values + at, 0, 0, panel + columns[at] * panel_width, 0, 1);
    }
    tile.store(sums, 0);
  }
}

/// A row of zeros times the panel is zero unless the panel holds a NaN or an infinity.
bool is_finite(const float* panel, std::int64_t depth) {
  const float zero = 0;
  PanelRow tile;
  tile.clear();
  tile.accumulate(&zero, 0, 0, panel, panel_width, depth);
  FloatVector total = splat(0);
  tile.for_each([&](int, std::int64_t, FloatVector& sum) HWY_ATTR { total = hn::Add(total, sum); });
  return hn::AllTrue(Floats(), hn::Eq(total, splat(0)));
}

/// Adds `Count` rows of B, weighted by as many elements of a row of A, to a row of sums.
template <int Count>
HWY_INLINE void add_weighted_rows(MatrixView a, MatrixView b, std::int64_t columns, float* sums) {
  float weights[Count];
  for (int k = 0; k < Count; ++k) weights[k] = *a.from(0, k).data;
  const auto add = [&](auto tag, std::int64_t column) HWY_ATTR {
    auto sum = hn::LoadU(tag, sums + column);
    for (int k = 0; k < Count; ++k) {
      sum = hn::MulAdd(hn::Set(tag, weights[k]), hn::LoadU(tag, b.data + k * b.stride + column), sum);
    }
    hn::StoreU(sum, tag, sums + column);
  };
  std::int64_t column = 0;
  for (; column + lanes <= columns; column += lanes) add(Floats(), column);
  for (; column < columns; ++column) add(hn::CappedTag<float, 1>(), column);
}

float dot(const float* a, const float* b, std::int64_t count) {
  constexpr int chains = 4;
  RegisterTile<1, chains> tile;
  tile.clear();
  std::int64_t i = 0;
  for (; i + chains * lanes <= count; i += chains * lanes) {
    tile.for_each([&](int, std::int64_t at, FloatVector& sum) HWY_ATTR {
      sum = hn::MulAdd(hn::LoadU(Floats(), a + i + at), hn::LoadU(Floats(), b + i + at), sum);
    });
  }
  FloatVector sums = splat(0);
  tile.for_each([&](int, std::int64_t, FloatVector& sum) HWY_ATTR { sums = hn::Add(sums, sum); });
  for (; i + lanes <= count; i += lanes) {
    sums = hn::MulAdd(hn::LoadU(Floats(), a + i), hn::LoadU(Floats(), b + i), sums);
  }
  float total = hn::GetLane(hn::SumOfLanes(Floats(), sums));
  for (; i < count; ++i) total += a[i] * b[i];
  return total;
}

/// Either way B is read once, in the order of its memory.
void multiply_in_place(MatrixView a, MatrixView b, std::int64_t rows, std::int64_t depth,
                       std::int64_t columns, float* sums) {
  if (b.transposed) {
    for (std::int64_t column = 0; column < columns; ++column) {
      for (std::int64_t row = 0; row < rows; ++row) {
        sums[row * columns + column] = dot(a.from(row, 0).data, b.from(0, column).data, depth);
      }
    }
    return;
  }
  constexpr int together = 4;
  std::fill_n(sums, rows * columns, 0.0F);
  std::int64_t k = 0;
  for (; k + together <= depth; k += together) {
    for (std::int64_t row = 0; row < rows; ++row)
      add_weighted_rows<together>(a.from(row, k), b.from(k, 0), columns, sums + row * columns);
  }
  for (; k < depth; ++k) {
    for (std::int64_t row = 0; row < rows; ++row)
      add_weighted_rows<1>(a.from(row, k), b.from(k, 0), columns, sums + row * columns);
  }
}

}  // namespace

const MicroKernels* choose_micro_kernels() {
  static constexpr MicroKernels routines{lanes,           panel_width, panel_depth,      multiply_dense,
                                         multiply_sparse, is_finite,   multiply_in_place};
  return &routines;
}

}  // namespace octavo::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::cpu {

HWY_EXPORT(choose_micro_kernels);

const MicroKernels& micro_kernels() { return *HWY_DYNAMIC_DISPATCH(choose_micro_kernels)(); }

}  // namespace octavo::cpu
#endif
