#include "engine/cpu/kernels/conv/convolution.h"

#include <algorithm>

#include "base/numbers.h"
#include "engine/cpu/kernels/conv/pixels.h"

namespace octavo::cpu::conv {
namespace {

/// The pool over some output rows, and where its results begin.
struct PooledRows {
  PooledRows(const Convolution& c, const OutputRows& rows) {
    const Geometry& g = c.geometry;
    pool.channels = g.filters;
    pool.height = {rows.count, rows.count / c.pool_height, c.pool_height, c.pool_height};
    pool.width = {g.width.output, g.width.output / c.pool_width, c.pool_width, c.pool_width};
    const std::int64_t first_row =
        rows.image * (g.height.output / c.pool_height) + rows.first / c.pool_height;
    offset = first_row * pool.width.output * g.filters;
  }

  Geometry pool;
  std::int64_t offset;
};

}  // namespace

float* output_of(const Convolution& c, const Call& call, const OutputRows& rows) {
  return call.out() + PooledRows(c, rows).offset;
}

void write_output(const Convolution& c, const Call& call, const OutputRows& rows, const float* values) {
  const PooledRows place(c, rows);
  float* const results = call.out() + place.offset;
  if (c.pooled()) {
    pool_image(place.pool, values, results, call.outputs[1] + place.offset);
  } else {
    const std::int64_t filters = c.geometry.filters;
    finish_sums(values, filters, place.pool.output_pixels(), filters, c.epilogue(call, results));
  }
}

const float* cotangent_of(const Convolution& c, const Call& call, const OutputRows& rows, float* buffer) {
  const PooledRows place(c, rows);
  if (!c.pooled()) return call.in(0) + place.offset;
  unpool_image(place.pool, call.in(0) + place.offset, call.inputs.back() + place.offset, buffer);
  return buffer;
}

ScratchPlan::Region ScratchPlan::reserve(std::int64_t floats, std::int64_t pieces) {
  const Region region{floats_, round_up(floats, 16)};
  floats_ += region.step * pieces;
  return region;
}

void sum_pieces(const Call& call, const ScratchPlan::Region& region, std::int64_t pieces, std::int64_t floats,
                float* total) {
  std::fill_n(total, floats, 0.0F);
  for (std::int64_t piece = 0; piece < pieces; ++piece) {
    std::transform(total, total + floats, region.in(call, piece), total, std::plus{});
  }
}

}  // namespace octavo::cpu::conv
