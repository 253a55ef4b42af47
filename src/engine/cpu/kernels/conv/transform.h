#pragma once

#include <array>
#include <vector>

#include "engine/cpu/kernels/conv/basis.h"
#include "engine/cpu/kernels/conv/row_mix.h"
#include "engine/cpu/kernels/matmul/product.h"

namespace octavo::cpu::conv {

/// A scheme for each of two axes.
struct Schemes {
  Scheme height, width;

  /// The real multiplications that a tile takes for one channel and one filter. A complex one takes three,
  /// and two conjugate pairs cross in two complex points.
  std::int64_t planes() const {
    return height.reals() * width.reals() + 6 * height.pairs() * width.pairs() +
           3 * (height.reals() * width.pairs() + height.pairs() * width.reals());
  }
};

/// Transformed tiles: a row of channels for each tile and plane.
struct Spectrum {
  float* data;
  std::int64_t tile_step, plane_step;

  Spectrum from(std::int64_t tile, std::int64_t plane) const {
    return {data + tile * tile_step + plane * plane_step, tile_step, plane_step};
  }
};

/// Takes one operand to planes and back, a strip at a time. A strip is a row of tiles; its pixels are the
/// whole rows that `rows().interval(strip)` names. `work` has room for `work_floats(channels)`.
class Transform {
 public:
  Transform(const Geometry& geometry, const Schemes& schemes, Operand operand);

  const Tiling& rows() const { return height_.tiling; }
  const Tiling& columns() const { return width_.tiling; }
  std::int64_t work_floats(std::int64_t channels) const;

  void evaluate(std::int64_t strip, const float* pixels, std::int64_t channels, Spectrum spectrum,
                float* work) const;
  /// The transpose of `evaluate`. It adds to the rows that the previous strip wrote, and sets the others.
  void interpolate(std::int64_t strip, Spectrum spectrum, std::int64_t channels, float* pixels,
                   float* work) const;

 private:
  struct Axis {
    Axis(const WindowAxis& axis, const Scheme& scheme, Operand operand);
    void evaluate(const Interval& interval, std::int64_t width, VectorRows<const float> from,
                  VectorRows<float> to, Repeats repeats = {}) const;
    void interpolate(const Interval& interval, std::int64_t width, VectorRows<const float> from,
                     VectorRows<float> to, Repeats repeats = {}) const;

    Scheme scheme;
    Tiling tiling;
    std::vector<float> matrix;
  };

  /// Some points of the vertical axis that go through the horizontal transform together.
  struct Band {
    std::int64_t first_point, points, first_plane;
    bool mixed;  // it is one real point or one pair, and has complex values to mix into planes
  };
  /// Equal cells of a mixed band, side by side. A cell is a real point or a pair of the horizontal axis.
  struct Cells {
    std::int64_t count, first_value, values, first_plane, planes;
    Scalars mixing;
  };
  std::array<Cells, 2> cells_of(const Band& band) const;

  Axis height_, width_;
  std::array<std::vector<float>, 3> mixing_;  // by the number of complex axes
  std::vector<Band> bands_;
};

}  // namespace octavo::cpu::conv
