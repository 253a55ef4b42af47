#include "engine/cpu/kernels/conv/depthwise_rows.h"

#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/kernels/conv/depthwise_rows.cc"
#include <hwy/foreach_target.h>  // must precede the other Highway headers

#include "engine/cpu/kernels/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::cpu::conv::HWY_NAMESPACE {

using namespace cpu::HWY_NAMESPACE;

namespace {

/// `weights` is the kernel or its gradient, and `row` the target or its cotangent.
template <bool for_kernel>
struct RowLoop {
  static constexpr int most_pixels = PixelTile::most_pixels;

  std::span<const Link> rows;
  std::int64_t channels, step, source_step;
  const float* source;
  std::conditional_t<for_kernel, float, const float>* weights;
  std::conditional_t<for_kernel, const float, float>* row;
  const float* bias;
  bool relu;
  float ceiling;

  template <int Taps, class Tag>
  HWY_INLINE void meet(Tag tag, const Strand& strand, Link at, hn::Vec<Tag> (&pixels)[most_pixels]) const {
    hn::Vec<Tag> taps[Taps];
    for (int t = 0; t < Taps; ++t) taps[t] = hn::LoadU(tag, weights + at.tap + strand.taps[t]);
    // Read afresh, or GCC would unpack its bits outside the loop over rows and run out of registers.
    const std::uint32_t inside = *static_cast<const volatile std::uint32_t*>(&strand.inside);
    std::int64_t position = at.source + strand.source;
#pragma GCC unroll 16
    for (int j = 0; j < most_pixels + Taps - 1; ++j, position += source_step) {
      if (HWY_UNLIKELY((inside & 1U << j) == 0)) continue;
      const auto value = hn::LoadU(tag, source + position);
#pragma GCC unroll 4
      for (int t = 0; t < Taps; ++t) {
        if (j - t < 0 || j - t >= most_pixels) continue;
        if constexpr (for_kernel) {
          taps[t] = hn::MulAdd(value, pixels[j - t], taps[t]);
        } else {
          pixels[j - t] = hn::MulAdd(value, taps[t], pixels[j - t]);
        }
      }
    }
    if constexpr (for_kernel) {
      for (int t = 0; t < Taps; ++t) hn::StoreU(taps[t], tag, weights + at.tap + strand.taps[t]);
    }
  }

  /// Takes whole vectors of channels from `c` on.
  template <class Tag>
  HWY_INLINE void advance(Tag tag, const PixelTile& tile, std::int64_t& c) const {
    constexpr auto width = static_cast<std::int64_t>(hn::MaxLanes(tag));
    const std::span<const Strand> strands = tile.strands;
    const int count = tile.count;
    const float* const newest =
        rows.empty() || strands.empty() ? source : source + rows.back().source + strands.back().source;
    for (auto* const first = row + tile.first; c + width <= channels; c += width) {
      hn::Vec<Tag> pixels[most_pixels];
      const auto start = !for_kernel && bias != nullptr ? hn::LoadU(tag, bias + c) : hn::Zero(tag);
#pragma GCC unroll 8
      for (int i = 0; i < most_pixels; ++i)
        pixels[i] = for_kernel && i < count ? hn::LoadU(tag, first + i * step + c) : start;
      for (const Strand& strand : strands) {
        if (strand.count == 3) {
          for (const Link y : rows) meet<3>(tag, strand, {y.tap + c, y.source + c}, pixels);
        } else if (strand.count == 2) {
          for (const Link y : rows) meet<2>(tag, strand, {y.tap + c, y.source + c}, pixels);
        } else {
          for (const Link y : rows) meet<1>(tag, strand, {y.tap + c, y.source + c}, pixels);
        }
      }
      // The processor cannot foresee a walk across pixels, so this asks for its share of what follows.
      const std::int64_t ahead = most_pixels * (2 * channels + c);
#pragma GCC unroll 8
      for (int i = 0; i < most_pixels; ++i) {
        __builtin_prefetch(first + ahead + i * width);
        __builtin_prefetch(newest + ahead + i * width);
      }
      if constexpr (!for_kernel) {
        if (relu) {
#pragma GCC unroll 8
          for (int i = 0; i < most_pixels; ++i) pixels[i] = vector_relu(pixels[i], hn::Set(tag, ceiling));
        }
#pragma GCC unroll 8
        for (int i = 0; i < most_pixels; ++i) {
          if (i < count) hn::StoreU(pixels[i], tag, first + i * step + c);
        }
      }
    }
  }
};

template <bool for_kernel, class Weight, class Pixel>
HWY_INLINE void walk_row(const RowWalk& walk, std::span<const Link> rows, const float* source,
                         Weight* weights, Pixel* row, const Epilogue& finish = {}) {
  const RowLoop<for_kernel> loop{rows,    walk.channels, walk.step,   walk.source_step, source,
                                 weights, row,           finish.bias, finish.relu,      finish.ceiling};
  for (const PixelTile& tile : walk.tiles) {
    std::int64_t channel = 0;
    loop.advance(Floats(), tile, channel);
    loop.advance(hn::CappedTag<float, 4>(), tile, channel);
    loop.advance(hn::CappedTag<float, 1>(), tile, channel);
  }
}

}  // namespace

void correlate(const RowWalk& walk, std::span<const Link> rows, const float* source, const float* kernel,
               const Epilogue& row) {
  walk_row<false>(walk, rows, source, kernel, row.data, row);
}

void accumulate(const RowWalk& walk, std::span<const Link> rows, const float* source, const float* row,
                float* kernel) {
  walk_row<true>(walk, rows, source, kernel, row);
}

}  // namespace octavo::cpu::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::cpu::conv {

HWY_EXPORT(correlate);
HWY_EXPORT(accumulate);

void correlate_row(const RowWalk& walk, std::span<const Link> rows, const float* source, const float* kernel,
                   const Epilogue& row) {
  HWY_DYNAMIC_DISPATCH(correlate)(walk, rows, source, kernel, row);
}
void accumulate_taps(const RowWalk& walk, std::span<const Link> rows, const float* source, const float* row,
                     float* kernel) {
  HWY_DYNAMIC_DISPATCH(accumulate)(walk, rows, source, row, kernel);
}

}  // namespace octavo::cpu::conv
#endif
