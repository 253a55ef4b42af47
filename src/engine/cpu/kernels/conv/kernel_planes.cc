#include "engine/cpu/kernels/conv/kernel_planes.h"

#include <algorithm>

#include "base/numbers.h"
#include "engine/cpu/kernels/matmul/product.h"

namespace octavo::cpu::conv {
namespace {

/// A part is this many consecutive floats of every plane. The transform takes them for channels.
constexpr std::int64_t part_floats = 256;

}  // namespace

KernelPlanes::KernelPlanes(const Geometry& g, const Schemes& schemes, Layout layout)
    : transform_(g, schemes, Operand::kernel),
      taps_(g.taps()),
      rows_(g.channels),
      columns_(g.filters),
      row_step_(g.filters),
      column_step_(1) {
  if (layout == Layout::packed_transposed) {
    std::swap(rows_, columns_);
    std::swap(row_step_, column_step_);
  }
  padded_columns_ = round_up(columns_, tile_shape().lanes);
  panel_columns_ = layout == Layout::rows ? padded_columns_ : tile_shape().columns;
}

std::int64_t KernelPlanes::plane_floats() const { return rows_ * padded_columns_; }
std::int64_t KernelPlanes::work_floats() const {
  return taps_ * part_floats + transform_.work_floats(part_floats);
}
std::int64_t KernelPlanes::parts() const { return divide_up(plane_floats(), part_floats); }

std::int64_t KernelPlanes::floats_in(std::int64_t part) const {
  return std::min(part_floats, plane_floats() - part * part_floats);
}

template <class Visit>
void KernelPlanes::for_each_run(std::int64_t part, const Visit& visit) const {
  const std::int64_t floats = floats_in(part), first = part * part_floats;
  std::int64_t panel = first / (rows_ * panel_columns_) * panel_columns_;  // its first column
  const auto width = [&] { return std::min(panel_columns_, padded_columns_ - panel); };
  std::int64_t row = (first - panel * rows_) / width(), skipped = (first - panel * rows_) % width();
  for (std::int64_t done = 0; done < floats; skipped = 0) {
    const std::int64_t column = panel + skipped, count = std::min(width() - skipped, floats - done);
    const std::int64_t offset = row * row_step_ + column * column_step_;
    for (std::int64_t tap = 0; tap < taps_; ++tap)
      visit(tap * floats + done, tap * rows_ * columns_ + offset, std::min(count, columns_ - column));
    done += count;
    if (++row < rows_) continue;
    row = 0;
    panel += panel_columns_;
  }
}

void KernelPlanes::evaluate(std::int64_t part, const float* kernel, float* planes, float* work) const {
  std::fill_n(work, taps_ * part_floats, 0.0F);
  for_each_run(part, [&](std::int64_t to, std::int64_t from, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) work[to + i] = kernel[from + i * column_step_];
  });
  transform_.evaluate(0, work, floats_in(part), {planes + part * part_floats, 0, plane_step()},
                      work + taps_ * part_floats);
}

void KernelPlanes::interpolate(std::int64_t part, float* planes, float* kernel, float* work) const {
  transform_.interpolate(0, {planes + part * part_floats, 0, plane_step()}, floats_in(part), work,
                         work + taps_ * part_floats);
  for_each_run(part, [&](std::int64_t from, std::int64_t to, std::int64_t count) {
    std::copy_n(work + from, count, kernel + to);
  });
}

}  // namespace octavo::cpu::conv
