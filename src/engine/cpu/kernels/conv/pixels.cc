#include "engine/cpu/kernels/conv/pixels.h"

#include <algorithm>
#include <limits>

#include "ir/passes/pools.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/kernels/conv/pixels.cc"
#include <hwy/foreach_target.h>  // must precede the other Highway headers

#include "engine/cpu/kernels/conv/channels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::cpu::conv::HWY_NAMESPACE {
namespace {

/// The taps of a pool's window that lie inside the image, along one axis.
struct Reach {
  Reach(const WindowAxis& axis, std::int64_t position)
      : origin(axis.source(position, 0)),
        first(std::max<std::int64_t>(-origin, 0)),
        end(std::min(axis.taps, axis.input - origin)) {}
  std::int64_t origin, first, end;
};

struct Window {
  /// Calls `visit(offset of the pixel, tap)` in row-major order.
  template <class Visit>
  HWY_INLINE void for_each_tap(const Geometry& g, const Visit& visit) const {
    for (std::int64_t i = z.first; i < z.end; ++i) {
      for (std::int64_t j = y.first; j < y.end; ++j) {
        const std::int64_t pixel =
            ((z.origin + i) * g.height.input + y.origin + j) * g.width.input + x.origin;
        for (std::int64_t k = x.first; k < x.end; ++k) visit((pixel + k) * g.channels, tap(g, i, j, k));
      }
    }
  }
  static std::int32_t tap(const Geometry& g, std::int64_t i, std::int64_t j, std::int64_t k) {
    return static_cast<std::int32_t>((i * g.height.taps + j) * g.width.taps + k);
  }

  Reach z, y, x;
};

/// Calls `visit(window, offset of its result)`.
template <class Visit>
HWY_INLINE void for_each_window(const Geometry& g, const Visit& visit) {
  std::int64_t offset = 0;
  for (std::int64_t z = 0; z < g.depth.output; ++z) {
    for (std::int64_t y = 0; y < g.height.output; ++y) {
      for (std::int64_t x = 0; x < g.width.output; ++x, offset += g.channels) {
        visit(Window{{g.depth, z}, {g.height, y}, {g.width, x}}, offset);
      }
    }
  }
}

template <class Ints>
HWY_INLINE void store_choices(Ints ints, hn::Vec<Ints> taps, bool narrow, std::byte* choices,
                              std::int64_t at) {
  const hn::Rebind<std::uint8_t, Ints> bytes;
  if (narrow) {
    hn::StoreU(hn::DemoteTo(bytes, taps), bytes, reinterpret_cast<std::uint8_t*>(choices) + at);
  } else {
    hn::StoreU(taps, ints, reinterpret_cast<std::int32_t*>(choices) + at);
  }
}

template <class Ints>
HWY_INLINE hn::Vec<Ints> load_choices(Ints ints, bool narrow, const std::byte* choices, std::int64_t at) {
  const hn::Rebind<std::uint8_t, Ints> bytes;
  return narrow ? hn::PromoteTo(ints, hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(choices) + at))
                : hn::LoadU(ints, reinterpret_cast<const std::int32_t*>(choices) + at);
}

HWY_INLINE bool all_zero(const float* values, std::int64_t count) {
  const float* const end = values + count;
  for (; end - values >= lanes; values += lanes) {
    if (!hn::AllTrue(Floats(), hn::Eq(hn::LoadU(Floats(), values), splat(0)))) return false;
  }
  return std::all_of(values, end, [](float value) { return value == 0; });
}

}  // namespace

void pool_pixels(const Geometry& pool, const float* image, float* pooled, std::byte* choices) {
  const Geometry g = pool;  // vector stores could alias the original
  const bool narrow = ir::choice_type(g.taps()) == uint8;
  for_each_window(g, [&](const Window& window, std::int64_t result) HWY_ATTR {
    for_each_channel_block(g.channels, [&](auto d, auto vectors, std::int64_t c) HWY_ATTR {
      constexpr int count = decltype(vectors)::value;
      const hn::RebindToSigned<decltype(d)> ints;
      hn::Vec<decltype(d)> best[count];
      hn::Vec<decltype(ints)> winner[count];
      for (int v = 0; v < count; ++v) {
        best[v] = hn::Set(d, -std::numeric_limits<float>::infinity());
        winner[v] = hn::Set(ints, Window::tap(g, window.z.first, window.y.first, window.x.first));
      }
      window.for_each_tap(g, [&](std::int64_t pixel, std::int32_t tap) HWY_ATTR {
        for (int v = 0; v < count; ++v) {
          const auto value = hn::LoadU(d, image + pixel + c + v * lanes);
          const auto wins = hn::Or(hn::Gt(value, best[v]), hn::IsNaN(value));
          best[v] = hn::IfThenElse(wins, value, best[v]);
          winner[v] = hn::IfThenElse(hn::RebindMask(ints, wins), hn::Set(ints, tap), winner[v]);
        }
      });
      for (int v = 0; v < count; ++v) {
        hn::StoreU(best[v], d, pooled + result + c + v * lanes);
        if (choices != nullptr) store_choices(ints, winner[v], narrow, choices, result + c + v * lanes);
      }
    });
  });
}

void unpool_pixels(const Geometry& pool, const float* cotangent, const std::byte* choices, float* gradient) {
  const Geometry g = pool;
  const bool narrow = ir::choice_type(g.taps()) == uint8;
  const auto is_partition = [](const WindowAxis& axis) {
    return axis.stride == axis.taps && axis.output * axis.taps >= axis.low + axis.input;
  };
  const bool once = is_partition(g.depth) && is_partition(g.height) && is_partition(g.width);
  if (!once) std::fill_n(gradient, g.input_pixels() * g.channels, 0.0F);
  for_each_window(g, [&](const Window& window, std::int64_t result) HWY_ATTR {
    for_each_channel_block(g.channels, [&](auto d, auto vectors, std::int64_t c) HWY_ATTR {
      constexpr int count = decltype(vectors)::value;
      const hn::RebindToSigned<decltype(d)> ints;
      hn::Vec<decltype(d)> given[count];
      hn::Vec<decltype(ints)> winner[count];
      for (int v = 0; v < count; ++v) {
        given[v] = hn::LoadU(d, cotangent + result + c + v * lanes);
        winner[v] = load_choices(ints, narrow, choices, result + c + v * lanes);
      }
      window.for_each_tap(g, [&](std::int64_t pixel, std::int32_t tap) HWY_ATTR {
        for (int v = 0; v < count; ++v) {
          float* const to = gradient + pixel + c + v * lanes;
          const auto share =
              hn::IfThenElseZero(hn::RebindMask(d, hn::Eq(winner[v], hn::Set(ints, tap))), given[v]);
          hn::StoreU(once ? share : hn::Add(share, hn::LoadU(d, to)), d, to);
        }
      });
    });
  });
}

void mark_blank_pixels(const float* values, std::int64_t pixels, std::int64_t channels, bool* blanks) {
  for (std::int64_t pixel = 0; pixel < pixels; ++pixel)
    blanks[pixel] = all_zero(values + pixel * channels, channels);
}

}  // namespace octavo::cpu::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::cpu::conv {

HWY_EXPORT(pool_pixels);
HWY_EXPORT(unpool_pixels);
HWY_EXPORT(mark_blank_pixels);

void pool_image(const Geometry& pool, const float* image, float* pooled, std::byte* choices) {
  HWY_DYNAMIC_DISPATCH(pool_pixels)(pool, image, pooled, choices);
}

void unpool_image(const Geometry& pool, const float* cotangent, const std::byte* choices, float* gradient) {
  HWY_DYNAMIC_DISPATCH(unpool_pixels)(pool, cotangent, choices, gradient);
}

void mark_zero_pixels(const float* values, std::int64_t pixels, std::int64_t channels, bool* blanks) {
  HWY_DYNAMIC_DISPATCH(mark_blank_pixels)(values, pixels, channels, blanks);
}

}  // namespace octavo::cpu::conv
#endif
