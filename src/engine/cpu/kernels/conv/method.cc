// Costs are in vector multiply-adds. The weights are rough; bench/kernels/conv.cc shows how the choices
// fare.

#include "engine/cpu/kernels/conv/method.h"

#include <fmt/core.h>

#include <limits>

#include "base/numbers.h"
#include "engine/cpu/kernels/conv/depthwise.h"
#include "engine/cpu/kernels/conv/gathered.h"
#include "engine/cpu/kernels/conv/patches.h"
#include "engine/cpu/kernels/conv/spectral.h"

namespace octavo::cpu::conv {
namespace {

constexpr double direct_efficiency = 0.8;
// Above two, because the costs flatter the transforms, which stay in float32 and wait for memory.
constexpr double bfloat16_gain = 2.6;
constexpr double store_cost = 3;                       // of each vector that a small matmul gives
constexpr double call_cost = 100;                      // of starting a matmul
constexpr double cache_cost = 6;                       // of moving a vector to or from the shared cache
constexpr double memory_cost = 12;                     // or main memory
constexpr std::int64_t most_kernel_floats = 16 << 20;  // once transformed
constexpr std::int64_t most_patch_channels = 7;
constexpr std::int64_t least_gathered_run = 16;  // floats that are copied together

double vectors(std::int64_t floats) { return static_cast<double>(divide_up(floats, tile_shape().lanes)); }
double passes(const Convolution& c) { return c.for_image && c.for_kernel ? 2 : 1; }

double direct_cost(const Convolution& c) {
  const Geometry& g = c.geometry;
  return passes(c) * vectors(g.filters) * g.batch * g.output_pixels() * g.taps() * g.channels /
         (direct_efficiency * (c.arithmetic == Arithmetic::bfloat16 ? bfloat16_gain : 1));
}

/// For one whole image, or `channels` floats of each tap of the kernel.
double transform_cost(const Geometry& g, const Schemes& s, Operand operand, std::int64_t channels) {
  const Tiling rows(g.height, s.height, operand), columns(g.width, s.width, operand);
  const double mixed = s.height.pairs() + s.width.pairs() > 0 ? s.planes() : 0;
  const double vertical = (std::min(rows.span, rows.size) + store_cost) * s.height.points * columns.size;
  const double horizontal =
      (std::min(columns.span, columns.size) + store_cost) * s.height.points * s.width.points;
  const double per_tile = horizontal + mixed * (4 + store_cost) + s.planes() * cache_cost;
  const double calls = s.height.points + mixed / 4;
  return rows.tiles *
         (vectors(channels) * (vertical + columns.tiles * per_tile) + columns.tiles * calls * call_cost);
}

double spectral_cost(const Convolution& c, const Schemes& s) {
  const Geometry& g = c.geometry;
  const std::int64_t strips = g.batch * divide_up(g.height.output, s.height.outputs);
  const std::int64_t tiles = strips * divide_up(g.width.output, s.width.outputs);
  const std::int64_t blocks = divide_up(strips, choose_blocking(c, s).strips);
  const double kernel_vectors = vectors(g.filters) * g.channels * s.planes();
  const double matmuls = kernel_vectors * tiles +
                         tiles * s.planes() * vectors(g.channels + g.filters) * store_cost +
                         blocks * (kernel_vectors * store_cost + s.planes() * call_cost);
  const double kernel =
      transform_cost(g, s, Operand::kernel, g.channels * g.filters) + kernel_vectors * memory_cost;
  const double images = g.batch * transform_cost(g, s, Operand::image, g.channels);
  return passes(c) * (matmuls + kernel + images) + g.batch * transform_cost(g, s, Operand::output, g.filters);
}

/// Taps that never meet the image would get rounding errors for gradients, which Adam would magnify.
bool suits_transform(const WindowAxis& axis) {
  return axis.stride == 1 && axis.dilation == 1 && std::max(axis.low, axis.high) < axis.taps &&
         axis.taps <= axis.input;
}

std::optional<Method> cheapest_spectral(const Convolution& c) {
  const Geometry& g = c.geometry;
  if (c.arithmetic == Arithmetic::direct || !suits_transform(g.height) || !suits_transform(g.width))
    return std::nullopt;
  if (std::min(g.channels, g.filters) < tile_shape().lanes) return std::nullopt;
  std::optional<Method> best;
  double lowest = direct_cost(c);
  const std::vector<Scheme> widths = schemes_for(g.width);
  for (const Scheme& height : schemes_for(g.height)) {
    if (height.outputs % c.pool_height != 0 && height.outputs < g.height.output) continue;
    for (const Scheme& width : widths) {
      const Schemes schemes{height, width};
      const double cost = spectral_cost(c, schemes);
      if (cost >= lowest || schemes.planes() * g.channels * g.filters > most_kernel_floats) continue;
      lowest = cost;
      best = {Algorithm::spectral, schemes};
    }
  }
  return best;
}

std::string describe(const Scheme& scheme) {
  return fmt::format("{} {}/{}", scheme.family == Family::winograd ? "winograd" : "fourier", scheme.outputs,
                     scheme.points);
}

}  // namespace

std::optional<Method> choose_method(const Convolution& c) {
  const Geometry& g = c.geometry;
  if (!g.is_flat() || g.batch * g.input_pixels() * g.channels * g.filters == 0) return std::nullopt;
  if (g.groups > 1) {
    if (g.groups != g.channels || g.groups != g.filters || c.pooled()) return std::nullopt;
    return Method{Algorithm::depthwise};
  }
  if (const std::optional<Method> spectral = cheapest_spectral(c)) return spectral;
  const bool has_long_runs = g.width.dilation == 1 && g.width.taps * g.channels >= least_gathered_run;
  if (g.channels <= most_patch_channels && g.filters >= tile_shape().lanes &&
      (c.pooled() || c.for_image || !has_long_runs))
    return Method{Algorithm::patches};
  const bool can_number_pixels = g.batch * g.input_pixels() <= std::numeric_limits<std::int32_t>::max();
  if (c.pooled() || g.output_pixels() == 0 || !can_number_pixels) return std::nullopt;
  return Method{Algorithm::gathered};
}

Kernel make_convolution(const Convolution& convolution, const Method& method) {
  if (method.algorithm == Algorithm::patches) return patch_kernel(convolution);
  if (method.algorithm == Algorithm::gathered) return gathered_kernel(convolution);
  if (method.algorithm == Algorithm::depthwise) return depthwise_kernel(convolution);
  return spectral_kernel(convolution, method.schemes);
}

std::string to_string(const Method& method) {
  if (method.algorithm == Algorithm::patches) return "patches";
  if (method.algorithm == Algorithm::gathered) return "gathered";
  if (method.algorithm == Algorithm::depthwise) return "depthwise";
  return describe(method.schemes.height) + " x " + describe(method.schemes.width);
}

}  // namespace octavo::cpu::conv
