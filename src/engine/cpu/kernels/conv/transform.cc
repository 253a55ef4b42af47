#include "engine/cpu/kernels/conv/transform.h"

#include <cmath>
#include <numbers>

namespace octavo::cpu::conv {
namespace {

// Re(abc) is 4/3 of the sum, over the three cube roots of unity u, of Re(ua) Re(ub) Re(uc). That makes a
// complex product three real ones, by a map that is the same for all operands and loses no accuracy.

/// The (3, 2) matrix for a real and an imaginary part.
std::vector<float> mixing_for_one_pair(double weight) {
  const auto scale = static_cast<float>(std::cbrt(weight * 4 / 3));
  const auto sine = static_cast<float>(scale * std::numbers::sqrt3 / 2);
  return {scale, 0, -scale / 2, -sine, -scale / 2, sine};
}

/// The (6, 4) matrix for the parts (rr, ir, ri, ii) of two pairs, which cross in (rr - ii) + (ir + ri)i and
/// in (rr + ii) + (ir - ri)i. Each counts half, as both axes have doubled it.
std::vector<float> mixing_for_two_pairs() {
  const std::vector<float> one = mixing_for_one_pair(0.5);
  std::vector<float> two;
  for (const float sign : {1.0F, -1.0F}) {
    for (std::size_t i = 0; i < one.size(); i += 2) {
      two.insert(two.end(), {one[i], one[i + 1], sign * one[i + 1], -sign * one[i]});
    }
  }
  return two;
}

}  // namespace

Transform::Axis::Axis(const WindowAxis& axis, const Scheme& scheme, Operand operand)
    : scheme(scheme), tiling(axis, scheme, operand), matrix(evaluation_matrix(axis, scheme, operand)) {}

void Transform::Axis::evaluate(const Interval& interval, std::int64_t width, VectorRows<const float> from,
                               VectorRows<float> to, Repeats repeats) const {
  mix_rows({scheme.points,
            interval.count,
            width,
            {&matrix[interval.skipped], tiling.span, 1},
            from,
            to,
            false,
            repeats});
}

void Transform::Axis::interpolate(const Interval& interval, std::int64_t width, VectorRows<const float> from,
                                  VectorRows<float> to, Repeats repeats) const {
  const Scalars transposed{&matrix[interval.skipped], 1, tiling.span};
  const std::int64_t shared = interval.shared;
  if (shared > 0) mix_rows({shared, scheme.points, width, transposed, from, to, true, repeats});
  to.data += shared * to.row_step;
  mix_rows(
      {interval.count - shared, scheme.points, width, transposed.from(shared, 0), from, to, false, repeats});
}

Transform::Transform(const Geometry& geometry, const Schemes& schemes, Operand operand)
    : height_(geometry.height, schemes.height, operand),
      width_(geometry.width, schemes.width, operand),
      mixing_{{{1}, mixing_for_one_pair(1), mixing_for_two_pairs()}} {
  const std::int64_t reals = schemes.width.reals(), pairs = schemes.width.pairs();
  std::int64_t point = 0, plane = 0;
  if (pairs == 0) {
    point = schemes.height.reals();
    plane = point * reals;
    bands_.push_back({0, point, 0, false});
  }
  for (; point < schemes.height.points; point += bands_.back().points) {
    const bool real = point < schemes.height.reals();
    bands_.push_back({point, real ? 1 : 2, plane, true});
    plane += real ? reals + 3 * pairs : 3 * reals + 6 * pairs;
  }
}

std::int64_t Transform::work_floats(std::int64_t channels) const {
  return height_.scheme.points * staggered(columns().size * channels) + 2 * width_.scheme.points * channels;
}

std::array<Transform::Cells, 2> Transform::cells_of(const Band& band) const {
  const std::int64_t reals = width_.scheme.reals(), parts = band.points, real_planes = parts == 1 ? 1 : 3;
  return {{{reals, 0, parts, 0, real_planes, {mixing_[parts - 1].data(), parts, 1}},
           {width_.scheme.pairs(),
            reals * parts,
            2 * parts,
            reals * real_planes,
            3 * parts,
            {mixing_[parts].data(), 2 * parts, 1}}}};
}

void Transform::evaluate(std::int64_t strip, const float* pixels, std::int64_t channels, Spectrum spectrum,
                         float* work) const {
  const std::int64_t row = columns().size * channels, work_row = staggered(row), plane = spectrum.plane_step;
  float* const values = work + height_.scheme.points * work_row;
  height_.evaluate(rows().interval(strip), row, {pixels, row}, {work, work_row});
  for (const Band& band : bands_) {
    for (std::int64_t tile = 0; tile < columns().tiles; ++tile) {
      const Interval interval = columns().interval(tile);
      const VectorRows<const float> from{work + band.first_point * work_row + interval.first * channels,
                                         channels};
      float* const planes = spectrum.from(tile, band.first_plane).data;
      if (!band.mixed) {
        width_.evaluate(interval, channels, from, {planes, plane},
                        {band.points, work_row, width_.scheme.points * plane});
        continue;
      }
      width_.evaluate(interval, channels, from, {values, band.points * channels},
                      {band.points, work_row, channels});
      for (const Cells& cells : cells_of(band)) {
        const VectorRows<const float> unmixed{values + cells.first_value * channels, channels};
        const VectorRows<float> mixed{planes + cells.first_plane * plane, plane};
        const Repeats repeats{cells.count, cells.values * channels, cells.planes * plane};
        mix_rows({cells.planes, cells.values, channels, cells.mixing, unmixed, mixed, false, repeats});
      }
    }
  }
}

void Transform::interpolate(std::int64_t strip, Spectrum spectrum, std::int64_t channels, float* pixels,
                            float* work) const {
  const std::int64_t row = columns().size * channels, work_row = staggered(row), plane = spectrum.plane_step;
  float* const values = work + height_.scheme.points * work_row;
  for (const Band& band : bands_) {
    for (std::int64_t tile = 0; tile < columns().tiles; ++tile) {
      const Interval interval = columns().interval(tile);
      const float* const planes = spectrum.from(tile, band.first_plane).data;
      const VectorRows<float> to{work + band.first_point * work_row + interval.first * channels, channels};
      if (!band.mixed) {
        width_.interpolate(interval, channels, {planes, plane}, to,
                           {band.points, width_.scheme.points * plane, work_row});
        continue;
      }
      for (const Cells& cells : cells_of(band)) {
        const VectorRows<const float> mixed{planes + cells.first_plane * plane, plane};
        const VectorRows<float> unmixed{values + cells.first_value * channels, channels};
        const Repeats repeats{cells.count, cells.planes * plane, cells.values * channels};
        mix_rows({cells.values, cells.planes, channels, cells.mixing.transposed(), mixed, unmixed, false,
                  repeats});
      }
      width_.interpolate(interval, channels, {values, band.points * channels}, to,
                         {band.points, channels, work_row});
    }
  }
  height_.interpolate(rows().interval(strip), row, {work, work_row}, {pixels, row});
}

}  // namespace octavo::cpu::conv
