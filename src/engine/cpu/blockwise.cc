#include "engine/cpu/blockwise.h"

#include "engine/cpu/fused/lanes.h"
#include "engine/cpu/parallel.h"
#include "engine/cpu/program.h"
#include "ir/analysis.h"

namespace octavo::cpu {
namespace {

ir::Types blockwise_type(const ir::Types&, const BlockwiseAttributes& attributes) {
  ir::Types types = ir::types_of(attributes.body->results);
  for (std::int64_t i = 0; i < std::ssize(types) - attributes.totals; ++i)
    types[i].shape[0] *= attributes.blocks;
  return types;
}

double blockwise_flops(const ir::Node&, const BlockwiseAttributes& attributes) {
  return static_cast<double>(attributes.blocks) * ir::count_flops(*attributes.body);
}

Program plan_for_single_threads(const ir::Graph& body, int threads) {
  const OneThread alone;
  return {body, {}, threads};
}

/// A task is a run of blocks with totals of its own, so that the sums do not depend on which thread gets it.
class Blockwise {
 public:
  Blockwise(const ir::Node& node, const BlockwiseAttributes& attributes)
      : body_(attributes.body),
        blocks_(attributes.blocks),
        joined_(std::ssize(node.types) - attributes.totals),
        threads_(static_cast<int>(std::min<std::int64_t>(thread_count(), blocks_))),
        tasks_(std::min<std::int64_t>(blocks_, threads_ == 1 ? 1 : 8 * threads_)),
        program_(plan_for_single_threads(*body_, threads_)) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const ir::Type& type = body_->parameters[i].type();
      input_steps_.push_back(type == node.inputs[i].type() ? 0 : type.bytes());
    }
    for (std::int64_t i = 0; i < std::ssize(node.types); ++i) {
      result_bytes_.push_back(body_->results[i].type().bytes());
      total_offsets_.push_back(totals_bytes_);
      if (i >= joined_) totals_bytes_ += round_up(result_bytes_[i], 64);
    }
  }

  std::int64_t scratch_bytes() const { return threads_ * thread_bytes() + tasks_ * totals_bytes_; }

  std::vector<Overwrite> overwrites() const {
    std::vector<Overwrite> pairs;
    for (int input = 0; input < std::ssize(input_steps_); ++input) {
      for (int output = 0; output < joined_; ++output) {
        if (input_steps_[input] == result_bytes_[output] && program_.writes_after_reading(input, output))
          pairs.push_back({input, output});
      }
    }
    return pairs;
  }

  void run(const Call& call) {
    parallel_for(threads_, tasks_, [&](std::int64_t task, int thread) { run_task(call, task, thread); });
    for (std::int64_t i = joined_; i < std::ssize(result_bytes_); ++i) {
      constexpr std::int64_t lanes_per_piece = 1 << 12;
      parallel_ranges(
          threads_, result_bytes_[i] / 4, lanes_per_piece, [&](std::int64_t begin, std::int64_t end) {
            std::copy_n(total(totals_of(call, 0), i) + begin, end - begin, call.out<Lane>(i) + begin);
            for (std::int64_t task = 1; task < tasks_; ++task)
              add_(total(totals_of(call, task), i) + begin, call.out<Lane>(i) + begin, 1, end - begin);
          });
    }
  }

 private:
  /// One block's totals, and then the body's arena.
  std::int64_t thread_bytes() const { return totals_bytes_ + round_up(program_.arena_bytes(), 64); }
  std::byte* totals_of(const Call& call, std::int64_t task) const {
    return call.scratch + threads_ * thread_bytes() + task * totals_bytes_;
  }
  Lane* total(std::byte* totals, std::int64_t result) const {
    return reinterpret_cast<Lane*>(totals + total_offsets_[result]);
  }

  void run_task(const Call& call, std::int64_t task, int thread) {
    std::byte* const own = call.scratch + thread * thread_bytes();
    program_.set_arena(thread, own + totals_bytes_);
    const std::int64_t first = task * blocks_ / tasks_, end = (task + 1) * blocks_ / tasks_;
    for (std::int64_t block = first; block < end; ++block) {
      for (int i = 0; i < std::ssize(input_steps_); ++i)
        program_.set_parameter(thread, i, call.inputs[i] + block * input_steps_[i]);
      std::byte* const totals = block == first ? totals_of(call, task) : own;
      for (int i = 0; i < std::ssize(result_bytes_); ++i)
        program_.set_result(
            thread, i, i < joined_ ? call.outputs[i] + block * result_bytes_[i] : totals + total_offsets_[i]);
      program_.run_apart(thread);
      for (std::int64_t i = joined_; block > first && i < std::ssize(result_bytes_); ++i)
        add_(total(own, i), total(totals_of(call, task), i), 1, result_bytes_[i] / 4);
    }
  }

  ir::Body body_;
  std::int64_t blocks_, joined_;
  int threads_;
  std::int64_t tasks_;
  Program program_;  // with a replica for each thread
  Ints input_steps_, result_bytes_, total_offsets_;
  std::int64_t totals_bytes_ = 0;
  FoldLoop add_ = find_fold_loop(ir::reduce_sum_op, float32);
};

Kernel make_blockwise(const ir::Node& node) {
  const auto kernel = std::make_shared<Blockwise>(node, *node.as(blockwise_op));
  return {.run = [kernel](const Call& call) { kernel->run(call); },
          .scratch_bytes = kernel->scratch_bytes(),
          .overwrites = kernel->overwrites()};
}

}  // namespace

constinit const ir::OpWith<BlockwiseAttributes> blockwise_op({.name = "blockwise",
                                                              .operands = {0, ir::Arity::any},
                                                              .infer = blockwise_type,
                                                              .flops = blockwise_flops});

std::vector<KernelRecord> blockwise_kernels() { return {{&blockwise_op, make_blockwise}}; }

}  // namespace octavo::cpu
