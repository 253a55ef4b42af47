#pragma once

#include "engine/cpu/kernels/conv/transform.h"

namespace octavo::cpu::conv {

/// A transformed kernel, or its gradient: one matrix for each plane. It is transformed, or transformed back,
/// in independent parts.
class KernelPlanes {
 public:
  enum class Layout : std::uint8_t {
    packed,             // (channels, filters), as the right side of a product
    packed_transposed,  // (filters, channels), likewise
    rows                // (channels, filters), row after row, each of whole vectors
  };

  KernelPlanes(const Geometry& geometry, const Schemes& schemes, Layout layout);

  std::int64_t plane_floats() const;
  std::int64_t plane_step() const { return staggered(plane_floats()); }
  std::int64_t work_floats() const;
  std::int64_t parts() const;

  void evaluate(std::int64_t part, const float* kernel, float* planes, float* work) const;
  /// Gives the kernel's gradient. The planes must not be transposed.
  void interpolate(std::int64_t part, float* planes, float* kernel, float* work) const;

 private:
  /// Calls `visit(offset in the part, offset in the kernel, count)` for each tap of each row of a panel, or
  /// of what the part has of that row.
  template <class Visit>
  void for_each_run(std::int64_t part, const Visit& visit) const;
  std::int64_t floats_in(std::int64_t part) const;

  Transform transform_;
  std::int64_t taps_, rows_, columns_;
  std::int64_t row_step_, column_step_;  // in the kernel as it is given
  std::int64_t padded_columns_, panel_columns_;
};

}  // namespace octavo::cpu::conv
