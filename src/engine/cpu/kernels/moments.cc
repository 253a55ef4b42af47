// The moments of a few pixels at a time are taken in registers, and merged into the running ones as Chan,
// Golub and LeVeque do. So memory is read once, and nothing is lost where the mean dwarfs the spread.

#include "engine/cpu/kernels/moments.h"

#include "engine/cpu/kernel.h"
#include "engine/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/kernels/moments.cc"
#include <hwy/foreach_target.h>  // must precede the other Highway headers

#include "engine/cpu/fused/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::cpu::HWY_NAMESPACE {
namespace {

struct RunningMoments {
  std::int64_t channels;
  float *mean, *squares;
  std::int64_t seen = 0;

  template <int Pixels>
  HWY_INLINE void add(const float* pixels) {
    const float share = Pixels / static_cast<float>(seen + Pixels);
    std::int64_t channel = 0;
    add_channels<Pixels>(Floats(), pixels, share, channel);
    add_channels<Pixels>(hn::CappedTag<float, 4>(), pixels, share, channel);
    add_channels<Pixels>(hn::CappedTag<float, 1>(), pixels, share, channel);
    seen += Pixels;
  }

  template <int Pixels, class Tag>
  HWY_INLINE void add_channels(Tag tag, const float* pixels, float share, std::int64_t& c) const {
    constexpr auto width = static_cast<std::int64_t>(hn::MaxLanes(tag));
    const auto weight = hn::Set(tag, static_cast<float>(seen) * share);
    for (; c + width <= channels; c += width) {
      hn::Vec<Tag> values[Pixels];
      auto center = hn::Zero(tag), spread = hn::Zero(tag);
      for (int i = 0; i < Pixels; ++i) {
        __builtin_prefetch(pixels + Pixels * (channels + c) + i * width);
        values[i] = hn::LoadU(tag, pixels + i * channels + c);
        center = hn::MulAdd(values[i], hn::Set(tag, 1.0F / Pixels), center);
      }
      for (const auto value : values)
        spread = hn::MulAdd(hn::Sub(value, center), hn::Sub(value, center), spread);
      const auto before = hn::LoadU(tag, mean + c), shift = hn::Sub(center, before);
      hn::StoreU(hn::MulAdd(shift, hn::Set(tag, share), before), tag, mean + c);
      hn::StoreU(hn::Add(hn::LoadU(tag, squares + c), hn::MulAdd(hn::Mul(shift, weight), shift, spread)), tag,
                 squares + c);
    }
  }
};

}  // namespace

void take_moments(const float* image, std::int64_t pixels, std::int64_t channels, float* mean,
                  float* variance) {
  std::fill_n(mean, channels, 0.0F);
  std::fill_n(variance, channels, 0.0F);
  RunningMoments moments{channels, mean, variance};
  constexpr int together = 8;
  while (moments.seen + together <= pixels) moments.add<together>(image + moments.seen * channels);
  while (moments.seen < pixels) moments.add<1>(image + moments.seen * channels);
  for (std::int64_t c = 0; c < channels; ++c) variance[c] /= static_cast<float>(pixels);
}

}  // namespace octavo::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::cpu {

HWY_EXPORT(take_moments);

namespace {

ir::Types image_moments_type(const ir::Types& x, const ir::NoAttributes&) {
  return ir::Types(2, {float32, {x[0].shape.front(), x[0].shape.back()}});
}

/// A thread works in scratch memory, since the results of neighbouring images may share a cache line.
Kernel make_image_moments(const ir::Node& node) {
  const std::int64_t images = node.inputs[0].dim(0), channels = node.inputs[0].dim(-1);
  const std::int64_t floats = node.inputs[0].type().size() / images, padded = round_up(channels, 32);
  const int threads = thread_count();
  const auto run = [=](const Call& call) {
    parallel_for(threads, images, [&](std::int64_t image, int thread) {
      float* const own = reinterpret_cast<float*>(call.scratch) + 2 * padded * thread;
      HWY_DYNAMIC_DISPATCH(take_moments)
      (call.in(0) + image * floats, floats / channels, channels, own, own + padded);
      for (const int i : {0, 1}) std::copy_n(own + i * padded, channels, call.out(i) + image * channels);
    });
  };
  return {.run = run, .scratch_bytes = 2 * padded * threads * std::int64_t{sizeof(float)}};
}

}  // namespace

constinit const ir::PlainOp image_moments_op({.name = "image_moments",
                                              .operands = 1,
                                              .infer = image_moments_type});

std::vector<KernelRecord> moments_kernels() { return {{&image_moments_op, make_image_moments}}; }

}  // namespace octavo::cpu
#endif
