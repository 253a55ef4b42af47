// Running sums and products, in one pass. The operand is taken as (blocks, length, columns).

#include <array>
#include <functional>

#include "engine/cpu/kernel.h"
#include "engine/cpu/parallel.h"

namespace octavo::cpu {
namespace {

constexpr std::int64_t most_columns = 256;  // of one task

/// Floats are totalled as doubles, since a long float32 sum stops growing. Integers wrap around.
template <class T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;

template <class T, class Combine>
void accumulate_vector(const T* from, T* to, std::int64_t length) {
  Total<T> total = to[0] = from[0];
  for (std::int64_t i = 1; i < length; ++i) to[i] = static_cast<T>(total = Combine()(total, from[i]));
}

template <class T, class Combine>
void accumulate_columns(const T* from, T* to, std::int64_t length, std::int64_t stride,
                        std::int64_t columns) {
  std::array<Total<T>, most_columns> totals;
  for (std::int64_t c = 0; c < columns; ++c) totals[c] = to[c] = from[c];
  for (std::int64_t row = stride; row < length * stride; row += stride) {
    for (std::int64_t c = 0; c < columns; ++c) {
      totals[c] = Combine()(totals[c], from[row + c]);
      to[row + c] = static_cast<T>(totals[c]);
    }
  }
}

template <class T, class Combine>
Kernel make_typed_cumulative(const ir::Node& node) {
  constexpr std::int64_t elements_per_piece = 1 << 14;
  const ir::Type& type = node.types[0];
  if (type.size() == 0) return {.run = [](const Call&) {}};
  const std::int64_t axis = node.attributes.get<ir::AxesAttributes>().axes[0], length = type.shape[axis];
  const std::int64_t columns = element_count(subvector(type.shape, axis + 1));
  const std::int64_t blocks = type.size() / (length * columns), strips = divide_up(columns, most_columns);
  const std::int64_t grain = elements_per_piece / (length * std::min(columns, most_columns));
  const auto run_strip = [=](const Call& call, std::int64_t strip) {
    const std::int64_t column = strip % strips * most_columns,
                       first = strip / strips * length * columns + column;
    const T* const from = call.in<T>(0) + first;
    T* const to = call.out<T>() + first;
    if (columns == 1) {
      accumulate_vector<T, Combine>(from, to, length);
    } else {
      accumulate_columns<T, Combine>(from, to, length, columns, std::min(columns - column, most_columns));
    }
  };
  const auto run = [=, threads = thread_count()](const Call& call) {
    parallel_ranges(threads, blocks * strips, grain, [&](std::int64_t strip, std::int64_t end) {
      for (; strip < end; ++strip) run_strip(call, strip);
    });
  };
  return {.run = run, .overwrites = {{0, 0}}};
}

/// Signed integers have the same bits as unsigned ones, whose overflow is defined.
template <class Combine>
Kernel make_cumulative(const ir::Node& node) {
  return is_float32(node) ? make_typed_cumulative<float, Combine>(node)
                          : make_typed_cumulative<std::uint32_t, Combine>(node);
}

}  // namespace

std::vector<KernelRecord> cumulative_kernels() {
  return {{&ir::cumsum_op, make_cumulative<std::plus<>>},
          {&ir::cumprod_op, make_cumulative<std::multiplies<>>}};
}

}  // namespace octavo::cpu
