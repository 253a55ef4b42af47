// A task is one head of one row. It takes a panel of queries at a time, whose scores never leave the cache;
// the gradient computes them again. Keys before the first and after the last that the panel may see are
// skipped, which halves the work under a causal mask.

#include <algorithm>
#include <memory>
#include <numeric>

#include "engine/cpu/kernels/attention/columns.h"
#include "engine/cpu/kernels/conv/convolution.h"
#include "engine/cpu/kernels/matmul/prefetcher.h"
#include "engine/cpu/kernels/matmul/routines.h"
#include "engine/cpu/parallel.h"

namespace octavo::cpu {
namespace {

using conv::ScratchPlan;

/// How the query, the key or the value lies in memory, and so its cotangent.
struct Heads {
  explicit Heads(const Shape& shape) : steps(shape[1]), heads(shape[2]), width(shape[3]) {}
  std::int64_t stride() const { return heads * width; }
  std::int64_t offset(std::int64_t task, std::int64_t step = 0) const {
    return (task / heads * steps + step) * stride() + task % heads * width;
  }

  Region region(const float* data, std::int64_t task, std::int64_t first, std::int64_t count) const {
    return {data + offset(task, first), stride(), std::min(count, steps - first), width};
  }

  std::int64_t steps, heads, width;
};

class AttentionKernel {
 public:
  explicit AttentionKernel(const ir::Node& node)
      : query_(node.inputs[0].shape()),
        key_(node.inputs[1].shape()),
        value_(node.inputs[2].shape()),
        output_({0, query_.steps, query_.heads, value_.width}),
        is_backward_(node.is(ir::attention_gradient_op)),
        attributes_(node.attributes.get<ir::AttentionAttributes>()),
        scale_(static_cast<float>(attributes_.scale)),
        tasks_(node.inputs[0].dim(0) * query_.heads),
        arithmetic_(arithmetic_of(node)) {
    const ir::AttentionOperands operands(*node.op, node.inputs);
    if (operands.mask) mask_ = operands.mask.shape();
    if (operands.bias) bias_ = operands.bias.shape();
    if (operands.draw) draw_ = 3 + (operands.mask ? 1 : 0) + (operands.bias ? 1 : 0);
    constexpr std::int64_t least_shared_work = 1 << 18;
    if (tasks_ * query_.steps * key_.steps * key_.width < least_shared_work) threads_ = 1;
    const auto reserve = [&](std::int64_t floats) { return scratch_.reserve(floats, threads_); };
    const std::int64_t widest = std::max(key_.width, value_.width);
    products_ =
        reserve(product_scratch_bytes(std::max({key_.steps, widest, panel_}), std::max(widest, panel_)) / 4);
    keys_ = reserve(key_.steps * key_.width);
    values_ = reserve(key_.steps * value_.width);
    columns_ = reserve(panel_ * widest);
    weights_ = reserve(key_.steps * panel_);
    allowed_ = reserve(key_.steps * panel_ / 4);
    if (operands.bias) biases_ = reserve(key_.steps * panel_);
    if (!is_backward_) return;
    slopes_ = reserve(key_.steps * panel_);
    if (operands.draw) kept_ = reserve(key_.steps * panel_);
    for_keys_ = reserve(key_.steps * key_.width);
    for_values_ = reserve(key_.steps * value_.width);
  }

  std::int64_t scratch_bytes() const { return scratch_.bytes(); }

  void run(const Call& call) const {
    parallel_for(threads_, tasks_, [&](std::int64_t task, int thread) { run_head(call, task, thread); });
  }

 private:
  struct Panel {
    const Call& call;
    std::int64_t task;
    int thread;
    std::int64_t first, count, width;  // of its queries; the width is whole vectors
    std::int64_t first_key, keys;

    float* at(const ScratchPlan::Region& region) const { return region.in(call, thread); }
  };

  void run_head(const Call& call, std::int64_t task, int thread) const {
    // A head's steps lie far apart, and would share a few of the cache's sets.
    fetch({key_.region(call.in(1), task, 0, key_.steps)});
    fetch({value_.region(call.in(2), task, 0, key_.steps)});
    fetch_queries(call, task, 0);
    gather(call.in(1), key_, task, keys_.in(call, thread));
    gather(call.in(2), value_, task, values_.in(call, thread));
    if (is_backward_) {
      std::fill_n(for_keys_.in(call, thread), key_.steps * key_.width, 0.0F);
      std::fill_n(for_values_.in(call, thread), key_.steps * value_.width, 0.0F);
    }
    for (std::int64_t first = 0; first < query_.steps; first += panel_) {
      const std::int64_t count = std::min(panel_, query_.steps - first);
      const Panel whole{call, task, thread, first, count, round_up(count, tile_shape().lanes), 0, key_.steps};
      const Panel narrow = without_hidden_keys(whole);
      const bool suffices = weigh(narrow);
      if (!suffices) weigh(whole);
      if (first + count < query_.steps) fetch_queries(call, task, first + count);
      if (is_backward_) {
        attend_backward(suffices ? narrow : whole);
      } else {
        attend(suffices ? narrow : whole);
      }
    }
    if (!is_backward_) return;
    scatter(for_keys_.in(call, thread), key_, task, call.out(1));
    scatter(for_values_.in(call, thread), value_, task, call.out(2));
  }

  /// The processor does not foresee reads so far apart. GCC drops a call that only prefetches, unless it is
  /// inlined.
  [[gnu::always_inline]] static void fetch(const Upcoming& regions) { Prefetcher(regions, 1).step(); }

  [[gnu::always_inline]] void fetch_queries(const Call& call, std::int64_t task, std::int64_t first) const {
    const float* const output_or_cotangent = is_backward_ ? call.in(call.inputs.size() - 1) : call.out();
    fetch({query_.region(call.in(0), task, first, panel_),
           output_.region(output_or_cotangent, task, first, panel_),
           is_backward_ ? query_.region(call.out(), task, first, panel_) : Region{}});
  }

  void gather(const float* from, const Heads& heads, std::int64_t task, float* to) const {
    packing_.pack({from + heads.offset(task), heads.stride()}, heads.steps, heads.width, to, heads.width);
  }

  void scatter(const float* from, const Heads& heads, std::int64_t task, float* to) const {
    fetch({heads.region(to, task, 0, heads.steps)});
    packing_.pack({from, heads.width}, heads.steps, heads.width, to + heads.offset(task), heads.stride());
  }

  void multiply(const Panel& p, Product product) const {
    product.arithmetic = arithmetic_;
    cpu::multiply(product, reinterpret_cast<std::byte*>(p.at(products_)));
  }

  /// Each row of `matrix` times each of the panel's steps of `source`.
  void compare(const Panel& p, const float* matrix, const float* source, const Heads& heads, float scale,
               float* out) const {
    float* const columns = p.at(columns_);
    if (p.count < p.width) std::fill_n(columns, heads.width * p.width, 0.0F);
    packing_.pack({source + heads.offset(p.task, p.first), heads.stride(), true}, heads.width, p.count,
                  columns, p.width);
    multiply(p, {p.keys,
                 heads.width,
                 p.width,
                 MatrixView{matrix + p.first_key * heads.width, heads.width},
                 MatrixView{columns, p.width},
                 {out, p.width, scale}});
  }

  /// Gives each of the panel's steps of `target` the rows of `matrix`, weighted by its column of `factors`.
  void mix(const Panel& p, const float* matrix, const float* factors, const Heads& heads, float scale,
           float* target) const {
    multiply(p, {p.count,
                 p.keys,
                 heads.width,
                 MatrixView{factors, p.width, true},
                 MatrixView{matrix + p.first_key * heads.width, heads.width},
                 {target + heads.offset(p.task, p.first), heads.stride(), scale}});
  }

  /// Adds to each row of `totals` the panel's steps of `source`, weighted by its row of `factors`.
  void accumulate(const Panel& p, const float* factors, const float* source, const Heads& heads, float scale,
                  float* totals) const {
    multiply(p, {p.keys,
                 p.count,
                 heads.width,
                 MatrixView{factors, p.width},
                 MatrixView{source + heads.offset(p.task, p.first), heads.stride()},
                 {totals + p.first_key * heads.width, heads.width, scale, true}});
  }

  /// Where the task's matrix begins in a mask or a bias of that shape, which rows and heads may share.
  std::int64_t matrix_offset(std::int64_t task, const Shape& shape) const {
    const std::int64_t matrix = task / query_.heads % shape[0] * shape[1] + task % query_.heads % shape[1];
    return matrix * key_.steps * query_.steps;
  }

  /// Which of the panel's queries may see a key.
  const std::uint8_t* mask_row(const Panel& p, std::int64_t key) const {
    return p.call.in<std::uint8_t>(3) + matrix_offset(p.task, mask_) + key * query_.steps + p.first;
  }

  Panel without_hidden_keys(Panel p) const {
    if (mask_.empty()) return p;
    const std::uint8_t* const rows = mask_row(p, 0);
    const auto is_hidden = [&](std::int64_t key) {
      const std::uint8_t* const row = rows + key * query_.steps;
      return std::accumulate(row, row + p.count, std::uint8_t{0}, std::bit_or<std::uint8_t>{}) == 0;
    };
    while (p.keys > 1 && is_hidden(p.keys - 1)) --p.keys;
    for (; p.keys > 1 && is_hidden(p.first_key); --p.keys) ++p.first_key;
    return p;
  }

  /// The panel's matrix of that region. A mask is read in place, unless its rows end within a vector.
  attention::Columns columns_of(const Panel& p, const ScratchPlan::Region& region) const {
    if (mask_.empty()) return {p.at(region), p.keys, p.width, nullptr, 0};
    if (p.count == p.width) return {p.at(region), p.keys, p.width, mask_row(p, p.first_key), query_.steps};
    return {p.at(region), p.keys, p.width, reinterpret_cast<const std::uint8_t*>(p.at(allowed_)), p.width};
  }

  void pad_mask(const Panel& p) const {
    const std::uint8_t* const from = mask_row(p, p.first_key);
    auto* const allowed = reinterpret_cast<std::uint8_t*>(p.at(allowed_));
    std::fill_n(allowed, p.keys * p.width, 1);
    for (std::int64_t key = 0; key < p.keys; ++key)
      std::copy_n(from + key * query_.steps, p.count, allowed + key * p.width);
  }

  const float* gather_bias(const Panel& p) const {
    if (bias_.empty()) return nullptr;
    const float* const from =
        p.call.in(mask_.empty() ? 3 : 4) + matrix_offset(p.task, bias_) + p.first * key_.steps + p.first_key;
    if (p.count < p.width) std::fill_n(p.at(biases_), p.keys * p.width, 0.0F);
    packing_.pack({from, key_.steps, true}, p.keys, p.count, p.at(biases_), p.width);
    return p.at(biases_);
  }

  /// Makes the weights. False if some skipped key has one too, as for a query that sees no key.
  bool weigh(const Panel& p) const {
    if (!mask_.empty() && p.count < p.width) pad_mask(p);
    compare(p, p.at(keys_), p.call.in(0), query_, scale_, p.at(weights_));
    return attention::softmax_columns(columns_of(p, weights_),
                                      {gather_bias(p), static_cast<float>(attributes_.masked_score),
                                       attributes_.zeroes_masked, key_.steps - p.keys});
  }

  /// Where the panel's first query begins among all the scores, with the keys last.
  std::int64_t score_offset(const Panel& p) const { return (p.task * query_.steps + p.first) * key_.steps; }

  /// The weights after dropout, which puts them in `region`.
  const float* kept_weights(const Panel& p, const ScratchPlan::Region& region) const {
    if (!draw_) return p.at(weights_);
    const auto* const draw = p.call.in<std::uint32_t>(*draw_);
    const attention::Dropout dropout{
        .first_key = draw[0],
        .second_key = draw[1],
        .first = static_cast<std::uint32_t>(draw[2] + score_offset(p) + p.first_key),
        .column_step = static_cast<std::uint32_t>(key_.steps),
        .dropped_below = static_cast<std::uint32_t>(attributes_.dropped_below),
        .kept_scale = static_cast<float>(attributes_.kept_scale)};
    attention::drop_weights(columns_of(p, weights_), dropout, p.at(region));
    return p.at(region);
  }

  void attend(const Panel& p) const {
    mix(p, p.at(values_), kept_weights(p, weights_), output_, 1, p.call.out());
  }

  void attend_backward(const Panel& p) const {
    const float* const cotangent = p.call.in(p.call.inputs.size() - 1);
    const float* const kept = kept_weights(p, kept_);
    const attention::Columns slopes = columns_of(p, slopes_);
    accumulate(p, kept, cotangent, output_, 1, p.at(for_values_));
    compare(p, p.at(values_), cotangent, output_, 1, slopes.data);
    attention::pull_back_softmax(slopes, p.at(weights_), kept);
    if (attributes_.differentiates_bias) {
      float* const for_bias = p.call.out(3) + score_offset(p);
      if (p.keys < key_.steps) std::fill_n(for_bias, p.count * key_.steps, 0.0F);
      packing_.pack({slopes.data, p.width, true}, p.count, p.keys, for_bias + p.first_key, key_.steps);
    }
    mix(p, p.at(keys_), slopes.data, query_, scale_, p.call.out(0));
    accumulate(p, slopes.data, p.call.in(0), query_, scale_, p.at(for_keys_));
  }

  const Packing& packing_ = packing_routines();
  Heads query_, key_, value_, output_;
  Shape mask_, bias_;
  std::optional<std::size_t> draw_;  // which operand it is
  bool is_backward_;
  ir::AttentionAttributes attributes_;
  float scale_;
  std::int64_t tasks_;
  // The queries are the rows of some products and the columns of others. More would see more hidden keys.
  std::int64_t panel_ = round_up(8 * tile_shape().rows, tile_shape().columns);
  Arithmetic arithmetic_;
  int threads_ = thread_count();
  ScratchPlan scratch_;
  ScratchPlan::Region keys_, values_, products_, columns_, weights_, kept_, allowed_, biases_, slopes_,
      for_keys_, for_values_;
};

Kernel make_attention(const ir::Node& node) {
  const auto kernel = std::make_shared<const AttentionKernel>(node);
  return {.run = [kernel](const Call& call) { kernel->run(call); }, .scratch_bytes = kernel->scratch_bytes()};
}

}  // namespace

std::vector<KernelRecord> attention_kernels() {
  return {{&ir::attention_op, make_attention, is_float32},
          {&ir::attention_gradient_op, make_attention, is_float32}};
}

}  // namespace octavo::cpu
