// Movement that a strided read cannot express.

#include <algorithm>
#include <cstring>
#include <numeric>

#include "engine/cpu/fused/lanes.h"
#include "engine/cpu/fused/view.h"
#include "engine/cpu/kernel.h"
#include "engine/cpu/parallel.h"

namespace octavo::cpu {
namespace {

constexpr std::int64_t bytes_per_piece = 1 << 17;

/// Copies a dense tensor into part of another.
class Insertion {
 public:
  Insertion(const ir::Type& part, const Shape& whole, const Ints& start, const Ints& step)
      : size_(part.size()),
        element_(static_cast<std::int64_t>(size_of(part.dtype))),
        layout_(Layout::dense(whole)) {
    layout_.shape = part.shape;
    for (std::size_t axis = 0; axis < whole.size(); ++axis) {
      layout_.offset += start[axis] * layout_.strides[axis];
      layout_.strides[axis] *= step[axis];
    }
    layout_ = layout_.collapsed();
  }

  void operator()(const std::byte* from, std::byte* to) const {
    const std::int64_t stride = layout_.strides.back();
    parallel_ranges(threads_, size_, bytes_per_piece / element_, [&](std::int64_t begin, std::int64_t end) {
      layout_.for_each_run(begin, end - begin, [&](std::int64_t done, std::int64_t at, std::int64_t length) {
        const std::int64_t together = stride == 1 ? length : 1;
        for (std::int64_t i = 0; i < length; i += together) {
          std::memcpy(to + (at + i * stride) * element_, from + (begin + done + i) * element_,
                      together * element_);
        }
      });
    });
  }

 private:
  int threads_ = thread_count();
  std::int64_t size_, element_;
  Layout layout_;
};

Kernel make_pad(const ir::Node& node) {
  const ir::PadAttributes& pad = *node.as(ir::pad_op);
  const Insertion insert(node.inputs[0].type(), node.types[0].shape, pad.low, pad.step);
  return {.run = [insert, bytes = node.types[0].bytes(), threads = thread_count()](const Call& call) {
    parallel_ranges(threads, bytes, bytes_per_piece, [&](std::int64_t begin, std::int64_t end) {
      std::memset(call.outputs[0] + begin, 0, end - begin);
    });
    insert(call.inputs[0], call.outputs[0]);
  }};
}

Kernel make_concatenate(const ir::Node& node) {
  const Shape& whole = node.types[0].shape;
  const std::int64_t axis = node.as(ir::concatenate_op)->axis;
  std::vector<Insertion> insertions;
  Ints start(whole.size(), 0);
  for (const ir::Value part : node.inputs) {
    insertions.emplace_back(part.type(), whole, start, Ints(whole.size(), 1));
    start[axis] += part.dim(axis);
  }
  return {.run = [insertions](const Call& call) {
    for (std::size_t i = 0; i < insertions.size(); ++i) insertions[i](call.inputs[i], call.outputs[0]);
  }};
}

Kernel make_gather(const ir::Node& node) {
  const std::int64_t rows = node.inputs[0].dim(0), row_bytes = node.inputs[0].type().bytes() / rows;
  const std::int64_t count = node.inputs[1].type().size();
  return {.run = [=, threads = thread_count()](const Call& call) {
    parallel_ranges(
        threads, count, bytes_per_piece / (row_bytes + 16), [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t i = begin; i < end; ++i) {
            const std::int64_t row = std::clamp<std::int64_t>(call.in<std::int32_t>(1)[i], 0, rows - 1);
            std::memcpy(call.outputs[0] + i * row_bytes, call.inputs[0] + row * row_bytes, row_bytes);
          }
        });
  }};
}

/// Sorts the positions of some indices by the range of a table's rows that they fall in. A task then owns a
/// range, and meets its positions in their order.
class RowRanges {
 public:
  RowRanges(std::int64_t rows, const ir::Type& indices, std::int64_t moved_bytes)
      : rows_(rows), count_(indices.size()) {
    constexpr std::int64_t ranges_per_thread = 4, least_indices = 1 << 13;
    if (moved_bytes <= bytes_per_piece) threads_ = 1;
    while (rows >> shift_ > ranges_per_thread * threads_) ++shift_;
    ranges_ = divide_up(rows, std::int64_t{1} << shift_);
    grain_ = std::max(least_indices, divide_up(count_, threads_));
  }

  std::int64_t scratch_bytes() const {
    return threads_ == 1
               ? 0
               : (count_ + divide_up(count_, grain_) * ranges_) * std::int64_t{sizeof(std::int64_t)};
  }

  /// Calls `start(begin, end)` for each range, and then `visit(position, row)` for each index in it.
  template <class Start, class Visit>
  void for_each(const Call& call, const Start& start, const Visit& visit) const {
    const auto* const indices = call.in<std::int32_t>(1);
    if (threads_ == 1) {
      start(0, rows_);
      for_valid(indices, 0, count_, visit);
      return;
    }
    auto* const sorted = reinterpret_cast<std::int64_t*>(call.scratch);
    std::int64_t* const ends = sorted + count_;  // for each piece of the indices and each range
    parallel_ranges(threads_, count_, grain_, [&](std::int64_t begin, std::int64_t end) {
      std::int64_t* const next = ends + begin / grain_ * ranges_;
      std::fill_n(next, ranges_, 0);
      for_valid(indices, begin, end, [&](std::int64_t, std::int64_t row) { ++next[row >> shift_]; });
      std::exclusive_scan(next, next + ranges_, next, begin);
      for_valid(indices, begin, end,
                [&](std::int64_t i, std::int64_t row) { sorted[next[row >> shift_]++] = i; });
    });
    parallel_for(threads_, ranges_, [&](std::int64_t range, int) {
      start(range << shift_, std::min(rows_, (range + 1) << shift_));
      for (std::int64_t begin = 0; begin < count_; begin += grain_) {
        const std::int64_t* const end = ends + begin / grain_ * ranges_ + range;
        for (std::int64_t i = range == 0 ? begin : end[-1]; i < *end; ++i)
          visit(sorted[i], indices[sorted[i]]);
      }
    });
  }

 private:
  template <class Visit>
  void for_valid(const std::int32_t* indices, std::int64_t begin, std::int64_t end,
                 const Visit& visit) const {
    for (std::int64_t i = begin; i < end; ++i) {
      if (indices[i] >= 0 && indices[i] < rows_) visit(i, indices[i]);
    }
  }

  int threads_ = thread_count(), shift_ = 0;
  std::int64_t rows_, count_, ranges_, grain_;
};

Kernel make_scatter_add(const ir::Node& node) {
  const std::int64_t width = element_count(subvector(node.types[0].shape, 1));
  const RowRanges ranges(node.result().dim(0), node.inputs[1].type(), node.inputs[0].type().bytes());
  const auto run = [=, add = find_fold_loop(ir::reduce_sum_op, float32)](const Call& call) {
    ranges.for_each(
        call,
        [&](std::int64_t begin, std::int64_t end) {
          std::fill(call.out() + begin * width, call.out() + end * width, 0.0F);
        },
        [&](std::int64_t i, std::int64_t row) {
          add(call.in<Lane>(0) + i * width, call.out<Lane>() + row * width, 1, width);
        });
  };
  return {.run = run, .scratch_bytes = ranges.scratch_bytes()};
}

Kernel make_scatter(const ir::Node& node) {
  const std::int64_t rows = node.inputs[0].dim(0);
  const std::int64_t row_bytes = node.inputs[0].type().bytes() / std::max<std::int64_t>(rows, 1);
  const RowRanges ranges(rows, node.inputs[1].type(), node.inputs[2].type().bytes());
  const auto run = [=](const Call& call) {
    std::byte* const table = call.outputs[0];
    ranges.for_each(
        call,
        [&](std::int64_t begin, std::int64_t end) {
          if (table != call.inputs[0])
            std::memcpy(table + begin * row_bytes, call.inputs[0] + begin * row_bytes,
                        (end - begin) * row_bytes);
        },
        [&](std::int64_t i, std::int64_t row) {
          std::memcpy(table + row * row_bytes, call.inputs[2] + i * row_bytes, row_bytes);
        });
  };
  return {.run = run, .scratch_bytes = ranges.scratch_bytes(), .overwrites = {{0, 0}}};
}

}  // namespace

std::vector<KernelRecord> movement_kernels() {
  return {{&ir::pad_op, make_pad},
          {&ir::concatenate_op, make_concatenate},
          {&ir::gather_op, make_gather},
          {&ir::scatter_add_op, make_scatter_add, is_float32},
          {&ir::scatter_op, make_scatter}};
}

}  // namespace octavo::cpu
