#pragma once

// The vector loops of depthwise convolutions, over one row of pixels.

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/cpu/kernels/matmul/product.h"

namespace octavo::cpu::conv {

/// A tap, and the position in the source that it meets. Both are in floats.
struct Link {
  std::int64_t tap, source;
};

/// Taps along a row that share their loads: under tap `t`, pixel `i` of a tile meets source pixel `i + t`.
struct Strand {
  static constexpr int most_taps = 3;

  int count = 0;
  std::array<std::int64_t, most_taps> taps{};  // in floats
  std::int64_t source = 0;                     // of the first pixel, in floats
  std::uint32_t inside = 0;  // a bit for each source pixel that is needed, and is not padding
};

/// Pixels of a row that are held in registers together.
struct PixelTile {
  static constexpr int most_pixels = 8;

  std::int64_t first = 0;  // in floats
  int count = 0;
  std::vector<Strand> strands{};
};

/// How every row of a target is made from rows of a source. Steps are between the pixels of a tile, in
/// floats.
struct RowWalk {
  std::int64_t channels = 0, step = 0, source_step = 0;
  std::vector<PixelTile> tiles{};
};

/// Sets each pixel of `row` to the sum of its taps times the pixels that they meet. `rows` are the vertical
/// links. Of the epilogue, it takes the bias and the ReLU.
void correlate_row(const RowWalk& walk, std::span<const Link> rows, const float* source, const float* kernel,
                   const Epilogue& row);
/// Adds to each tap the pixels of `row` times those that the tap meets.
void accumulate_taps(const RowWalk& walk, std::span<const Link> rows, const float* source, const float* row,
                     float* kernel);

}  // namespace octavo::cpu::conv
