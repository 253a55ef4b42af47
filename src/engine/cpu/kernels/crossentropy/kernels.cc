#include <algorithm>
#include <memory>

#include "engine/cpu/kernels/conv/convolution.h"
#include "engine/cpu/kernels/crossentropy/ops.h"
#include "engine/cpu/kernels/crossentropy/rows.h"
#include "engine/cpu/kernels/matmul/dense.h"
#include "engine/cpu/parallel.h"

namespace octavo::cpu {
namespace crossentropy {
namespace {

using conv::ScratchPlan;

/// Each row's label and cotangent, and its two small results.
class Rows {
 public:
  Rows(const Call& call, const CrossentropyAttributes& attributes, std::int64_t classes)
      : call_(call), attributes_(attributes), classes_(classes) {}

  /// Where the row's label is among `count` classes from `first` on, if it is there.
  std::optional<std::int64_t> label(std::int64_t row, std::int64_t first, std::int64_t count) const {
    const std::int64_t at = call_.in<std::int32_t>(1)[row] - first;
    return at >= 0 && at < count ? std::optional(at) : std::nullopt;
  }

  /// The label's logit waits in the result for `finish`.
  Stretch exponentiate(std::int64_t row, std::int64_t first, std::int64_t count, const float* logits,
                       float* powers) const {
    if (const auto at = label(row, first, count)) call_.out(log_probabilities)[row] = logits[*at];
    Stretch stretch = crossentropy::exponentiate(logits, count, attributes_.finds_best, powers);
    stretch.best += static_cast<std::int32_t>(first);
    return stretch;
  }

  /// `whole` covers all the classes.
  void finish(std::int64_t row, const Stretch& whole) const {
    float& result = call_.out(log_probabilities)[row];
    result = label(row, 0, classes_) ? result - whole.shift - std::log(whole.total) : 0;
    if (attributes_.finds_best) call_.out<std::int32_t>(best_classes)[row] = whole.best;
  }

  /// Turns powers, which `share` makes probabilities, into the logits' cotangents. `sums` may be null.
  void pull_back(std::int64_t row, std::int64_t first, std::int64_t count, float share, float* powers,
                 float* sums) const {
    const float cotangent = label(row, 0, classes_) ? call_.in(2)[row] : 0;
    scale_powers(powers, count, -cotangent * share, sums);
    if (const auto at = label(row, first, count)) {
      powers[*at] += cotangent;
      if (sums != nullptr) sums[*at] += cotangent;
    }
  }

 private:
  const Call& call_;
  const CrossentropyAttributes& attributes_;
  std::int64_t classes_;
};

/// Each row of logits is read from memory once.
Kernel make_from_logits(const ir::Node& node) {
  constexpr std::int64_t least_floats = 1 << 14;
  const CrossentropyAttributes attributes = *node.as(crossentropy_op);
  const std::int64_t classes = node.inputs[0].dim(1);
  const Partition pieces{node.inputs[0].dim(0), divide_up(least_floats, classes)};
  const int threads = thread_count();
  ScratchPlan scratch;
  const ScratchPlan::Region unwanted_powers = scratch.reserve(attributes.for_matrix ? 0 : classes, threads);
  const auto run = [=](const Call& call) {
    const Rows rows(call, attributes, classes);
    parallel_for(threads, pieces.count(), [&](std::int64_t piece, int thread) {
      const std::int64_t end = pieces.start(piece) + pieces.length(piece);
      for (std::int64_t row = pieces.start(piece); row < end; ++row) {
        float* const powers = attributes.for_matrix ? call.out(matrix_cotangent) + row * classes
                                                    : unwanted_powers.in(call, thread);
        const Stretch whole = rows.exponentiate(row, 0, classes, call.in(0) + row * classes, powers);
        rows.finish(row, whole);
        if (attributes.for_matrix) rows.pull_back(row, 0, classes, 1 / whole.total, powers, nullptr);
      }
    });
  };
  return {.run = run, .scratch_bytes = scratch.bytes(), .overwrites = {{0, matrix_cotangent}}};
}

/// Takes a block of rows at a time, and shares its classes among the threads in tiles that fit the
/// second-level cache. A tile's logits become powers as soon as they are made. Once the rows' totals are
/// known, the powers become cotangents and enter both gradient products.
class ProjectingKernel {
 public:
  explicit ProjectingKernel(const ir::Node& node)
      : attributes_(*node.as(crossentropy_op)),
        arithmetic_(arithmetic_of(node)),
        depth_(node.inputs[0].dim(1)),
        classes_{node.inputs[attributes_.kernel_operand()].type().size() / depth_, tile_classes} {
    const std::int64_t rows = node.inputs[0].dim(0);
    // Each block reads the whole kernel and its cotangent, which takes enough rows to pay for.
    constexpr std::int64_t block_rows = 512;
    blocks_ = partition(rows, divide_up(rows, block_rows), tile_shape().rows);
    spans_ = partition(classes_.count(), threads_, 1);
    constexpr std::int64_t floats_per_stretch = sizeof(Stretch) / sizeof(float);
    tiles_ =
        scratch_.reserve(blocks_.piece * tile_stride, attributes_.pulls_back() ? classes_.count() : threads_);
    stretches_ = scratch_.reserve(blocks_.piece * floats_per_stretch, classes_.count());
    shares_ = scratch_.reserve(blocks_.piece, classes_.count());
    if (attributes_.for_matrix) for_features_ = scratch_.reserve(blocks_.piece * depth_, spans_.count());
    const std::int64_t longest = std::max({depth_, blocks_.piece, tile_classes});
    products_ = scratch_.reserve(product_scratch_bytes(longest, longest) / 4, threads_);
  }

  std::int64_t scratch_bytes() const { return scratch_.bytes(); }

  void run(const Call& call) const {
    constexpr std::int64_t rows_per_task = 32;
    for (std::int64_t index = 0; index < blocks_.count(); ++index) {
      const Block block{
          call, {call, attributes_, classes_.size}, blocks_.start(index), blocks_.length(index)};
      parallel_for(threads_, classes_.count(),
                   [&](std::int64_t tile, int thread) { make_powers(block, tile, thread); });
      parallel_ranges(threads_, block.count, rows_per_task, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i) finish_row(block, i);
      });
      if (!attributes_.pulls_back()) continue;
      parallel_for(threads_, spans_.count(), [&](std::int64_t span, int thread) {
        for (std::int64_t i = 0; i < spans_.length(span); ++i)
          pull_back(block, span, spans_.start(span) + i, thread);
      });
      if (!attributes_.for_matrix) continue;
      parallel_ranges(
          threads_, block.count * depth_, rows_per_task * depth_, [&](std::int64_t begin, std::int64_t end) {
            conv::sum_pieces(call, {for_features_.offset + begin, for_features_.step}, spans_.count(),
                             end - begin, call.out(matrix_cotangent) + block.first * depth_ + begin);
          });
    }
  }

 private:
  static constexpr std::int64_t tile_classes = 256;
  static constexpr std::int64_t tile_stride = tile_classes + 16;  // so that its rows use all sets of a cache

  struct Block {
    const Call& call;
    Rows rows;
    std::int64_t first, count;
  };

  MatrixView features(const Block& block) const { return {block.call.in(0) + block.first * depth_, depth_}; }

  MatrixView kernel(const Block& block, std::int64_t tile) const {
    const bool transposed = attributes_.transposes_kernel;
    const MatrixView whole{block.call.in(attributes_.kernel_operand()), transposed ? depth_ : classes_.size,
                           transposed};
    return whole.from(0, classes_.start(tile));
  }

  Stretch& stretch(const Block& block, std::int64_t tile, std::int64_t i) const {
    return reinterpret_cast<Stretch*>(stretches_.in(block.call, tile))[i];
  }

  void multiply(const Block& block, int thread, Product product) const {
    product.arithmetic = arithmetic_;
    cpu::multiply(product, reinterpret_cast<std::byte*>(products_.in(block.call, thread)));
  }

  void make_powers(const Block& block, std::int64_t tile, int thread) const {
    const std::int64_t first = classes_.start(tile), count = classes_.length(tile);
    float* const logits = tiles_.in(block.call, attributes_.pulls_back() ? tile : thread);
    const float* const bias =
        attributes_.has_bias ? block.call.in(attributes_.kernel_operand() + 1) + first : nullptr;
    multiply(block, thread,
             {block.count,
              depth_,
              count,
              features(block),
              kernel(block, tile),
              {.data = logits, .stride = tile_stride, .bias = bias}});
    for (std::int64_t i = 0; i < block.count; ++i) {
      float* const row = logits + i * tile_stride;
      stretch(block, tile, i) = block.rows.exponentiate(block.first + i, first, count, row, row);
    }
  }

  void finish_row(const Block& block, std::int64_t i) const {
    Stretch whole = stretch(block, 0, i);
    for (std::int64_t tile = 1; tile < classes_.count(); ++tile) {
      const Stretch& part = stretch(block, tile, i);
      whole.shift = std::max(whole.shift, part.shift);
      if (beats(part.largest, whole.largest)) whole = {whole.shift, 0, part.largest, part.best};
    }
    whole.total = 0;
    for (std::int64_t tile = 0; tile < classes_.count(); ++tile) {
      const Stretch& part = stretch(block, tile, i);
      const float factor = std::exp(part.shift - whole.shift);
      shares_.in(block.call, tile)[i] = factor;
      whole.total += factor * part.total;
    }
    for (std::int64_t tile = 0; tile < classes_.count(); ++tile)
      shares_.in(block.call, tile)[i] /= whole.total;
    block.rows.finish(block.first + i, whole);
  }

  void pull_back(const Block& block, std::int64_t span, std::int64_t tile, int thread) const {
    const std::int64_t first = classes_.start(tile), count = classes_.length(tile);
    float* const powers = tiles_.in(block.call, tile);
    float* const for_bias = attributes_.for_bias ? block.call.out(bias_cotangent) + first : nullptr;
    if (for_bias != nullptr && block.first == 0) std::fill_n(for_bias, count, 0.0F);
    const float* const shares = shares_.in(block.call, tile);
    for (std::int64_t i = 0; i < block.count; ++i)
      block.rows.pull_back(block.first + i, first, count, shares[i], powers + i * tile_stride, for_bias);

    const MatrixView cotangents{powers, tile_stride};
    if (attributes_.for_matrix) {
      const Epilogue sums{.data = for_features_.in(block.call, span),
                          .stride = depth_,
                          .accumulate = tile > spans_.start(span)};
      multiply(block, thread, {block.count, count, depth_, cotangents, kernel(block, tile).flipped(), sums});
    }
    if (!attributes_.for_kernel) return;
    const Epilogue sums{.data = block.call.out(kernel_cotangent),
                        .stride = kernel(block, tile).stride,
                        .accumulate = block.first > 0};
    multiply(block, thread,
             attributes_.transposes_kernel ? Product{count, block.count, depth_, cotangents.flipped(),
                                                     features(block), sums.from(first, 0)}
                                           : Product{depth_, block.count, count, features(block).flipped(),
                                                     cotangents, sums.from(0, first)});
  }

  CrossentropyAttributes attributes_;
  Arithmetic arithmetic_;
  int threads_ = thread_count();
  std::int64_t depth_;
  Partition classes_, blocks_;
  Partition spans_;  // of the tiles; each sums its own part of the features' cotangent, in a fixed order
  ScratchPlan scratch_;
  ScratchPlan::Region tiles_, stretches_, shares_, for_features_, products_;
};

Kernel make_kernel(const ir::Node& node) {
  if (!node.as(crossentropy_op)->projects) return make_from_logits(node);
  const auto kernel = std::make_shared<const ProjectingKernel>(node);
  return {.run = [kernel](const Call& call) { kernel->run(call); }, .scratch_bytes = kernel->scratch_bytes()};
}

}  // namespace
}  // namespace crossentropy

std::vector<KernelRecord> crossentropy_kernels() { return {{&crossentropy_op, crossentropy::make_kernel}}; }

}  // namespace octavo::cpu
