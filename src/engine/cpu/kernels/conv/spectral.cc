#include "engine/cpu/kernels/conv/spectral.h"

#include <algorithm>
#include <bit>
#include <memory>

#include "engine/cpu/kernels/conv/kernel_planes.h"
#include "engine/cpu/kernels/conv/pixels.h"
#include "engine/cpu/parallel.h"

namespace octavo::cpu::conv {
namespace {

/// The floats between one tile's row of a plane and the next's.
std::int64_t tile_step(std::int64_t channels) {
  return channels > 32 ? staggered(channels) : round_up(channels, tile_shape().lanes);
}

/// A block of strips is transformed, multiplied plane by plane, and transformed back, so that its spectra
/// stay in the cache.
class SpectralConvolution {
 public:
  SpectralConvolution(const Convolution& convolution, const Schemes& schemes)
      : c_(convolution),
        g_(convolution.geometry),
        image_(g_, schemes, Operand::image),
        output_(g_, schemes, Operand::output),
        weight_planes_(g_, schemes,
                       c_.for_image ? KernelPlanes::Layout::packed_transposed : KernelPlanes::Layout::packed),
        gradient_planes_(g_, schemes, KernelPlanes::Layout::rows),
        blocking_(choose_blocking(convolution, schemes)),
        planes_(schemes.planes()),
        across_(output_.columns().tiles),
        input_plane_(staggered(blocking_.strips * across_ * tile_step(g_.channels))),
        output_plane_(staggered(blocking_.strips * across_ * tile_step(g_.filters))) {
    if (blocking_.chunks > 1) threads_ = static_cast<int>(std::min<std::int64_t>(threads_, blocking_.chunks));
    const int thread_groups = blocking_.chunks > 1 ? threads_ : 1;
    if (transforms_kernel()) weights_ = scratch_.reserve(planes_ * weight_planes_.plane_step());
    if (c_.for_kernel) sums_ = scratch_.reserve(planes_ * gradient_planes_.plane_step(), thread_groups);
    if (c_.for_kernel && blocking_.chunks > 1)
      shares_ = scratch_.reserve(c_.kernel_floats(), blocking_.chunks);
    inputs_ = scratch_.reserve(planes_ * input_plane_, thread_groups);
    outputs_ = scratch_.reserve(planes_ * output_plane_, thread_groups);
    zero_pixels_ = scratch_.reserve(divide_up(image_.rows().span * g_.width.input, sizeof(float)),
                                    thread_groups * blocking_.strips);
    pixels_ = scratch_.reserve(output_.rows().span * c_.output_row_floats(), threads_);
    work_ = scratch_.reserve(std::max({image_.work_floats(g_.channels), output_.work_floats(g_.filters),
                                       gradient_planes_.work_floats()}),
                             threads_);
    if (c_.for_kernel)
      products_ =
          scratch_.reserve(product_scratch_bytes(blocking_.strips * across_, g_.filters) / 4, threads_);
  }

  std::int64_t scratch_bytes() const { return scratch_.bytes(); }

  void run(const Call& call) const {
    const ThreadGroup everyone{call, threads_, 0};
    if (transforms_kernel()) {
      everyone.for_each_run(weight_planes_.parts(), [&](std::int64_t part, int thread) {
        weight_planes_.evaluate(part, c_.kernel(call), weights_.in(call), work_.in(call, thread));
      });
    }
    const std::int64_t chunks = blocking_.chunks;
    if (chunks == 1) return run_chunk(everyone, 0, g_.batch, c_.kernel_gradient(call));
    parallel_for(threads_, chunks, [&](std::int64_t chunk, int thread) {
      run_chunk({call, 1, thread}, chunk * g_.batch / chunks, (chunk + 1) * g_.batch / chunks,
                shares_.in(call, chunk));
    });
    if (c_.for_kernel) sum_pieces(call, shares_, chunks, c_.kernel_floats(), c_.kernel_gradient(call));
  }

 private:
  /// The threads that work on one block: all of them, or one. The first's number also picks their spectra.
  struct ThreadGroup {
    /// Each thread takes long runs of indices, for work that reads on from one index to the next.
    template <class Task>
    void for_each_run(std::int64_t count, const Task& task) const {
      const std::int64_t runs = std::min<std::int64_t>(count, 4 * threads);
      parallel_for(threads, runs, [&](std::int64_t run, int thread) {
        for (std::int64_t i = run * count / runs; i < (run + 1) * count / runs; ++i) task(i, first + thread);
      });
    }

    const Call& call;
    int threads, first;
  };

  struct Strip {
    std::int64_t slot;  // in its block
    std::int64_t image, index;
  };

  void run_chunk(const ThreadGroup& group, std::int64_t first_image, std::int64_t end_image,
                 float* kernel_gradient) const {
    const std::int64_t per_image = output_.rows().tiles, end = end_image * per_image;
    for (std::int64_t first = first_image * per_image; first < end; first += blocking_.strips) {
      const std::int64_t count = std::min(blocking_.strips, end - first);
      const auto for_each_strip = [&](auto stage) {
        parallel_for(group.threads, count, [&](std::int64_t slot, int thread) {
          const std::int64_t number = first + slot;
          const Strip strip = blocking_.across_images ? Strip{slot, number % g_.batch, number / g_.batch}
                                                      : Strip{slot, number / per_image, number % per_image};
          (this->*stage)(group, strip, group.first + thread);
        });
      };
      for_each_strip(&SpectralConvolution::begin_strip);
      group.for_each_run(planes_, [&](std::int64_t plane, int thread) {
        multiply_plane(group, plane, count * across_, first > first_image * per_image, thread);
      });
      if (!c_.is_backward()) for_each_strip(&SpectralConvolution::end_output_strip);
      if (c_.for_image) for_each_strip(&SpectralConvolution::end_gradient_strip);
    }
    if (!c_.for_kernel) return;
    group.for_each_run(gradient_planes_.parts(), [&](std::int64_t part, int thread) {
      gradient_planes_.interpolate(part, sums_.in(group.call, group.first), kernel_gradient,
                                   work_.in(group.call, thread));
    });
  }

  bool transforms_kernel() const { return c_.is_backward() ? c_.for_image : !c_.prepared_kernel; }

  Spectrum inputs(const ThreadGroup& group, std::int64_t slot = 0) const {
    return Spectrum{inputs_.in(group.call, group.first), tile_step(g_.channels), input_plane_}.from(
        slot * across_, 0);
  }
  Spectrum outputs(const ThreadGroup& group, std::int64_t slot = 0) const {
    return Spectrum{outputs_.in(group.call, group.first), tile_step(g_.filters), output_plane_}.from(
        slot * across_, 0);
  }
  bool* zero_pixels(const ThreadGroup& group, const Strip& strip) const {
    return reinterpret_cast<bool*>(zero_pixels_.in(group.call, group.first * blocking_.strips + strip.slot));
  }

  OutputRows output_rows(const Strip& strip) const {
    const Interval rows = output_.rows().interval(strip.index);
    return {strip.image, rows.first, rows.count};
  }

  void begin_strip(const ThreadGroup& group, const Strip& strip, int thread) const {
    float* const work = work_.in(group.call, thread);
    if (c_.is_backward()) {
      const float* cotangent =
          cotangent_of(c_, group.call, output_rows(strip), pixels_.in(group.call, thread));
      output_.evaluate(strip.index, cotangent, g_.filters, outputs(group, strip.slot), work);
      if (!c_.for_kernel) return;
    }
    const Interval rows = image_.rows().interval(strip.index);
    const float* const pixels = c_.image(group.call, strip.image) + rows.first * c_.input_row_floats();
    image_.evaluate(strip.index, pixels, g_.channels, inputs(group, strip.slot), work);
    if (!c_.is_backward())
      mark_zero_pixels(pixels, rows.count * g_.width.input, g_.channels, zero_pixels(group, strip));
  }

  void end_gradient_strip(const ThreadGroup& group, const Strip& strip, int thread) const {
    const std::int64_t first_row = image_.rows().interval(strip.index).first;
    float* const pixels = c_.image_gradient(group.call, strip.image) + first_row * c_.input_row_floats();
    image_.interpolate(strip.index, inputs(group, strip.slot), g_.channels, pixels,
                       work_.in(group.call, thread));
  }

  void end_output_strip(const ThreadGroup& group, const Strip& strip, int thread) const {
    const bool as_is = !c_.pooled() && !c_.bias;
    float* const pixels =
        as_is ? output_of(c_, group.call, output_rows(strip)) : pixels_.in(group.call, thread);
    output_.interpolate(strip.index, outputs(group, strip.slot), g_.filters, pixels,
                        work_.in(group.call, thread));
    clear_zero_windows(zero_pixels(group, strip), strip, pixels);
    if (!as_is) write_output(c_, group.call, output_rows(strip), pixels);
  }

  /// A window of zeros must give exactly zero, not its tile's rounding error. Blank backgrounds and zero
  /// biases make that common, and a ReLU would pass gradient wherever the error was positive.
  void clear_zero_windows(const bool* blank, const Strip& strip, float* pixels) const {
    const Interval read = image_.rows().interval(strip.index);
    const bool* const end = blank + read.count * g_.width.input;
    if (std::find(blank, end, true) == end) return;
    const auto is_blank = [&](std::int64_t y, std::int64_t x) {
      for (std::int64_t i = 0; i < g_.height.taps; ++i) {
        for (std::int64_t j = 0; j < g_.width.taps; ++j) {
          const std::int64_t row = g_.height.source(y, i), column = g_.width.source(x, j);
          if (!g_.height.inside(row) || !g_.width.inside(column)) continue;
          if (!blank[(row - read.first) * g_.width.input + column]) return false;
        }
      }
      return true;
    };
    const OutputRows rows = output_rows(strip);
    for (std::int64_t y = rows.first; y < rows.first + rows.count; ++y) {
      for (std::int64_t x = 0; x < g_.width.output; ++x, pixels += g_.filters) {
        if (is_blank(y, x)) std::fill_n(pixels, g_.filters, 0.0F);
      }
    }
  }

  /// The matmuls run over whole vectors; what they leave past the last channel or filter is never used.
  /// Backwards, the image's gradient takes the image's place.
  void multiply_plane(const ThreadGroup& group, std::int64_t plane, std::int64_t tiles, bool accumulate,
                      int thread) const {
    const std::int64_t channels = round_up(g_.channels, tile_shape().lanes),
                       filters = round_up(g_.filters, tile_shape().lanes);
    const Spectrum in = inputs(group).from(0, plane), out = outputs(group).from(0, plane);
    if (c_.for_kernel) {
      float* const sums = sums_.in(group.call, group.first) + plane * gradient_planes_.plane_step();
      const Spectrum next = out.from(0, 1);
      multiply({.rows = g_.channels,
                .depth = tiles,
                .columns = filters,
                .a = MatrixView{in.data, in.tile_step, true},
                .b = MatrixView{out.data, out.tile_step},
                .c = {.data = sums, .stride = filters, .accumulate = accumulate},
                .upcoming = {next.data, 0, 1, tiles * next.tile_step}},
               reinterpret_cast<std::byte*>(products_.in(group.call, thread)));
      if (!c_.for_image) return;
    }
    const float* const matrix = (c_.prepared_kernel ? c_.kernel(group.call) : weights_.in(group.call)) +
                                plane * weight_planes_.plane_step();
    const Spectrum &from = c_.for_image ? out : in, &to = c_.for_image ? in : out;
    multiply({.rows = tiles,
              .depth = c_.for_image ? g_.filters : g_.channels,
              .columns = c_.for_image ? channels : filters,
              .a = MatrixView{from.data, from.tile_step},
              .c = {to.data, to.tile_step},
              .packed_b = matrix,
              .upcoming = {matrix + weight_planes_.plane_step(), 0, 1, weight_planes_.plane_floats()}});
  }

  Convolution c_;
  Geometry g_;
  Transform image_, output_;
  KernelPlanes weight_planes_, gradient_planes_;
  Blocking blocking_;
  std::int64_t planes_, across_, input_plane_, output_plane_;
  int threads_ = thread_count();
  ScratchPlan scratch_;
  ScratchPlan::Region weights_, sums_, shares_, inputs_, outputs_, zero_pixels_, pixels_, work_, products_;
};

}  // namespace

Blocking choose_blocking(const Convolution& c, const Schemes& schemes) {
  constexpr std::int64_t own_cache_floats = 64 << 10, shared_cache_floats = 3 << 20,
                         small_kernel_floats = 320 << 10;
  const Geometry& g = c.geometry;
  const std::int64_t across = divide_up(g.width.output, schemes.width.outputs);
  const std::int64_t strips = g.batch * divide_up(g.height.output, schemes.height.outputs);
  const std::int64_t tile_floats = schemes.planes() * (g.channels + g.filters);
  // Chunks need no barriers and pass nothing between cores, but each reads the whole kernel and keeps a
  // partial kernel gradient.
  const std::int64_t chunks = std::min({g.batch, strips * across / 64, std::int64_t{64}});
  if (chunks >= 8 && schemes.planes() * g.channels * g.filters <= small_kernel_floats) {
    const std::int64_t tiles = std::clamp<std::int64_t>(own_cache_floats / tile_floats, 24, 96);
    return {divide_up(tiles, across), static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(chunks))};
  }
  // Fewer tiles would not repay reading the kernel.
  const std::int64_t tiles = std::clamp<std::int64_t>(shared_cache_floats / tile_floats, 48, 192);
  return {std::min(round_up(divide_up(tiles, across), 2), c.for_image ? g.batch : strips), 1, c.for_image};
}

std::int64_t transformed_kernel_floats(const Geometry& geometry, const Schemes& schemes) {
  return schemes.planes() * KernelPlanes(geometry, schemes, KernelPlanes::Layout::packed).plane_step();
}

Kernel kernel_transform(const Geometry& geometry, const Schemes& schemes) {
  const KernelPlanes planes(geometry, schemes, KernelPlanes::Layout::packed);
  const int threads = thread_count();
  ScratchPlan scratch;
  const ScratchPlan::Region work = scratch.reserve(planes.work_floats(), threads);
  const auto run = [=](const Call& call) {
    parallel_for(threads, planes.parts(), [&](std::int64_t part, int thread) {
      planes.evaluate(part, call.in(0), call.out(), work.in(call, thread));
    });
  };
  return {.run = run, .scratch_bytes = scratch.bytes()};
}

Kernel spectral_kernel(const Convolution& convolution, const Schemes& schemes) {
  const auto plan = std::make_shared<const SpectralConvolution>(convolution, schemes);
  return {.run = [plan](const Call& call) { plan->run(call); }, .scratch_bytes = plan->scratch_bytes()};
}

}  // namespace octavo::cpu::conv
