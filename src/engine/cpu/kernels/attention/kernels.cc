// A task is one head of one row. It takes a panel of queries at a time, whose scores never leave the cache;
// the gradient computes them again.

#include <algorithm>
#include <memory>

#include "engine/cpu/kernels/attention/columns.h"
#include "engine/cpu/kernels/conv/convolution.h"
#include "engine/cpu/kernels/conv/panel_matmul.h"
#include "engine/cpu/kernels/matmul/routines.h"
#include "engine/cpu/parallel.h"

namespace octavo::cpu {
namespace {

using conv::panel_matmul;
using conv::ScratchPlan;

/// How the query, the key or the value lies in memory, and so its cotangent.
struct Operand {
  explicit Operand(const Shape& shape)
      : steps(shape[1]), heads(shape[2]), width(shape[3]), padded(round_up(width, conv::vector_width())) {}
  std::int64_t stride() const { return heads * width; }
  std::int64_t offset(std::int64_t task, std::int64_t step = 0) const {
    return (task / heads * steps + step) * stride() + task % heads * width;
  }

  std::int64_t steps, heads, width, padded;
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
        tasks_(node.inputs[0].dim(0) * query_.heads) {
    const ir::AttentionOperands operands(*node.op, node.inputs);
    if (operands.mask) mask_ = operands.mask.shape();
    if (operands.bias) bias_ = operands.bias.shape();
    constexpr std::int64_t least_shared_work = 1 << 18;
    if (tasks_ * query_.steps * key_.steps * key_.width < least_shared_work) threads_ = 1;
    const auto reserve = [&](std::int64_t floats) { return scratch_.reserve(floats, threads_); };
    keys_ = reserve(key_.steps * key_.padded);
    values_ = reserve(key_.steps * value_.padded);
    rows_ = reserve(panel_ * std::max(key_.padded, value_.padded));
    columns_ = reserve(panel_ * std::max(key_.padded, value_.padded));
    weights_ = reserve(key_.steps * panel_);
    allowed_ = reserve(key_.steps * panel_ / 4);
    if (operands.bias) biases_ = reserve(key_.steps * panel_);
    if (!is_backward_) return;
    slopes_ = reserve(key_.steps * panel_);
    for_keys_ = reserve(key_.steps * key_.padded);
    for_values_ = reserve(key_.steps * value_.padded);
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

    float* at(const ScratchPlan::Region& region) const { return region.in(call, thread); }
  };

  void run_head(const Call& call, std::int64_t task, int thread) const {
    // Heads lie far apart, and would share a few of the cache's sets.
    gather(call.in(1) + key_.offset(task), key_, key_.steps, scale_, keys_.in(call, thread));
    gather(call.in(2) + value_.offset(task), value_, key_.steps, 1, values_.in(call, thread));
    if (is_backward_) {
      std::fill_n(for_keys_.in(call, thread), key_.steps * key_.padded, 0.0F);
      std::fill_n(for_values_.in(call, thread), key_.steps * value_.padded, 0.0F);
    }
    for (std::int64_t first = 0; first < query_.steps; first += panel_) {
      const std::int64_t count = std::min(panel_, query_.steps - first);
      const Panel panel{call, task, thread, first, count, round_up(count, panel_ / 2)};
      if (is_backward_) {
        attend_backward(panel);
      } else {
        attend(panel);
      }
    }
    if (!is_backward_) return;
    scatter(for_keys_.in(call, thread), key_, scale_, call.out(1) + key_.offset(task));
    scatter(for_values_.in(call, thread), value_, 1, call.out(2) + value_.offset(task));
  }

  static void gather(const float* from, const Operand& operand, std::int64_t steps, float factor, float* to) {
    for (std::int64_t step = 0; step < steps; ++step, from += operand.stride(), to += operand.padded) {
      std::transform(from, from + operand.width, to, [factor](float x) { return x * factor; });
      std::fill(to + operand.width, to + operand.padded, 0.0F);
    }
  }

  static void scatter(const float* from, const Operand& operand, float factor, float* to) {
    for (std::int64_t step = 0; step < operand.steps; ++step, from += operand.padded, to += operand.stride())
      std::transform(from, from + operand.width, to, [factor](float x) { return x * factor; });
  }

  /// Each row of `matrix` times each of the panel's steps of `source`.
  void compare(const Panel& p, const float* matrix, const float* source, const Operand& operand,
               float* out) const {
    float* const columns = p.at(columns_);
    if (p.count < p.width) std::fill_n(columns, operand.width * p.width, 0.0F);
    packing_.pack({source + operand.offset(p.task, p.first), operand.stride(), true}, operand.width, p.count,
                  columns, p.width);
    panel_matmul({key_.steps,
                  operand.width,
                  p.width,
                  {matrix, operand.padded, 1},
                  {columns, p.width},
                  {out, p.width}});
  }

  /// Gives each of the panel's steps of `target` the rows of `matrix`, weighted by its column of `factors`.
  void mix(const Panel& p, const float* matrix, const float* factors, const Operand& operand,
           float* target) const {
    panel_matmul({operand.width,
                  key_.steps,
                  p.width,
                  {matrix, 1, operand.padded},
                  {factors, p.width},
                  {p.at(columns_), p.width}});
    packing_.pack({p.at(columns_), p.width, true}, p.count, operand.width,
                  target + operand.offset(p.task, p.first), operand.stride());
  }

  /// Adds to each row of `totals` the panel's steps of `source`, weighted by its row of `factors`.
  void accumulate(const Panel& p, const float* factors, const float* source, const Operand& operand,
                  float* totals) const {
    gather(source + operand.offset(p.task, p.first), operand, p.count, 1, p.at(rows_));
    panel_matmul({key_.steps,
                  p.count,
                  operand.padded,
                  {factors, p.width, 1},
                  {p.at(rows_), operand.padded},
                  {totals, operand.padded},
                  true});
  }

  /// Where the task's matrix begins in a mask or a bias of that shape, which rows and heads may share.
  std::int64_t matrix_offset(std::int64_t task, const Shape& shape) const {
    const std::int64_t matrix = task / query_.heads % shape[0] * shape[1] + task % query_.heads % shape[1];
    return matrix * key_.steps * query_.steps;
  }

  const std::uint8_t* gather_mask(const Panel& p) const {
    if (mask_.empty()) return nullptr;
    const std::uint8_t* const from = p.call.in<std::uint8_t>(3) + matrix_offset(p.task, mask_) + p.first;
    auto* const allowed = reinterpret_cast<std::uint8_t*>(p.at(allowed_));
    if (p.count < p.width) std::fill_n(allowed, key_.steps * p.width, 0);
    for (std::int64_t key = 0; key < key_.steps; ++key)
      std::copy_n(from + key * query_.steps, p.count, allowed + key * p.width);
    return allowed;
  }

  const float* gather_bias(const Panel& p) const {
    if (bias_.empty()) return nullptr;
    const float* const from =
        p.call.in(mask_.empty() ? 3 : 4) + matrix_offset(p.task, bias_) + p.first * key_.steps;
    if (p.count < p.width) std::fill_n(p.at(biases_), key_.steps * p.width, 0.0F);
    packing_.pack({from, key_.steps, true}, key_.steps, p.count, p.at(biases_), p.width);
    return p.at(biases_);
  }

  attention::Columns weigh(const Panel& p) const {
    const attention::Columns weights{p.at(weights_), key_.steps, p.width, gather_mask(p)};
    compare(p, p.at(keys_), p.call.in(0), query_, weights.data);
    attention::softmax_columns(
        weights, {gather_bias(p), static_cast<float>(attributes_.masked_score), attributes_.zeroes_masked});
    return weights;
  }

  void attend(const Panel& p) const { mix(p, p.at(values_), weigh(p).data, output_, p.call.out()); }

  void attend_backward(const Panel& p) const {
    const float* const cotangent = p.call.in(p.call.inputs.size() - 1);
    const attention::Columns weights = weigh(p), slopes{p.at(slopes_), key_.steps, p.width, weights.allowed};
    accumulate(p, weights.data, cotangent, output_, p.at(for_values_));
    compare(p, p.at(values_), cotangent, output_, slopes.data);
    attention::pull_back_softmax(slopes, weights.data);
    if (attributes_.differentiates_bias) {
      packing_.pack({slopes.data, p.width, true}, p.count, key_.steps,
                    p.call.out(3) + (p.task * query_.steps + p.first) * key_.steps, key_.steps);
    }
    mix(p, p.at(keys_), slopes.data, query_, p.call.out(0));
    accumulate(p, slopes.data, p.call.in(0), query_, p.at(for_keys_));
  }

  const Packing& packing_ = packing_routines();
  Operand query_, key_, value_, output_;
  Shape mask_, bias_;
  bool is_backward_;
  ir::AttentionAttributes attributes_;
  float scale_;
  std::int64_t tasks_, panel_ = conv::panel_width();
  int threads_ = thread_count();
  ScratchPlan scratch_;
  ScratchPlan::Region keys_, values_, rows_, columns_, weights_, allowed_, biases_, slopes_, for_keys_,
      for_values_;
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
