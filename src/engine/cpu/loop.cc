#include "engine/cpu/loop.h"

#include <cstring>

#include "engine/cpu/program.h"
#include "ir/analysis.h"
#include "ir/ops.h"

namespace octavo::cpu {
namespace {

std::vector<std::int64_t> bytes_of(const ir::Values& values) {
  std::vector<std::int64_t> bytes;
  for (const ir::Value value : values) bytes.push_back(value.type().bytes());
  return bytes;
}

std::vector<engine::Alias> carry_aliases(int constants, int carries) {
  std::vector<engine::Alias> aliases(carries);
  for (int i = 0; i < carries; ++i) aliases[i] = {constants + i, i};
  return aliases;
}

class Loop {
 public:
  Loop(const ir::Node& node, const ir::LoopAttributes& loop, std::int64_t replicas)
      : constants_(static_cast<int>(loop.constants)),
        carries_(static_cast<int>(loop.carries)),
        scan_(node.as(ir::scan_op)),
        is_while_(node.is(ir::while_op)),
        has_collectives_(ir::has_collectives(*loop.body)),
        parameter_bytes_(bytes_of(loop.body->parameters)),
        result_bytes_(bytes_of(loop.body->results)),
        body_(*loop.body, carry_aliases(constants_, carries_), replicas) {
    running_.reserve(replicas);
  }

  std::int64_t scratch_bytes() const { return body_.arena_bytes(); }

  std::vector<Overwrite> overwrites() const {
    std::vector<Overwrite> pairs(carries_);
    for (int i = 0; i < carries_; ++i) pairs[i] = {constants_ + i, i};
    return pairs;
  }

  void run(std::span<const Call> calls) {
    for (const Call& call : calls) begin(call);
    for (std::int64_t step = 0;; ++step) {
      running_.clear();
      for (const Call& call : calls) {
        // A collective needs every replica, even in a graph from a client that has not seen to that.
        if (!goes_on(step, has_collectives_ ? calls[0] : call)) continue;
        running_.push_back(call.replica);
        if (scan_ != nullptr) point_at(scan_->reverse ? scan_->length - 1 - step : step, call);
      }
      if (running_.empty()) return;
      body_.run(running_);
    }
  }

 private:
  bool goes_on(std::int64_t step, const Call& call) const {
    if (is_while_) return *call.out<std::uint8_t>(0) != 0;
    return step < (scan_ != nullptr ? scan_->length : *call.in<std::int32_t>(constants_ + carries_));
  }

  void begin(const Call& call) {
    body_.set_arena(call.replica, call.scratch);
    for (int i = 0; i < constants_; ++i) body_.set_parameter(call.replica, i, call.inputs[i]);
    for (int i = 0; i < carries_; ++i) {
      std::byte* const carry = call.outputs[i];
      if (carry != call.inputs[constants_ + i])
        std::memcpy(carry, call.inputs[constants_ + i], result_bytes_[i]);
      body_.set_parameter(call.replica, constants_ + i, carry);
      body_.set_result(call.replica, i, carry);
    }
  }

  void point_at(std::int64_t time, const Call& call) {
    for (int i = constants_ + carries_; i < std::ssize(parameter_bytes_); ++i) {
      body_.set_parameter(call.replica, i, call.inputs[i] + time * parameter_bytes_[i]);
    }
    for (int i = carries_; i < std::ssize(result_bytes_); ++i) {
      body_.set_result(call.replica, i, call.outputs[i] + time * result_bytes_[i]);
    }
  }

  int constants_, carries_;
  const ir::ScanAttributes* scan_;  // null for the other loops
  bool is_while_, has_collectives_;
  std::vector<std::int64_t> parameter_bytes_, result_bytes_;
  Program body_;
  std::vector<int> running_;  // the replicas that take the current pass
};

}  // namespace

Kernel make_loop_kernel(const ir::Node& node, std::int64_t replicas) {
  const auto loop = std::make_shared<Loop>(node, *loop_of(node), replicas);
  return {.run_together = [loop](std::span<const Call> calls) { loop->run(calls); },
          .scratch_bytes = loop->scratch_bytes(),
          .overwrites = loop->overwrites()};
}

}  // namespace octavo::cpu
