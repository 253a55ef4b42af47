// All replicas share this process and run in lock step, so collectives are plain loops over their memory.

#include <cstring>

#include "engine/cpu/fused/lanes.h"
#include "engine/cpu/kernel.h"
#include "engine/cpu/parallel.h"

namespace octavo::cpu {
namespace {

Kernel make_replica_id(const ir::Node&) {
  return {.run = [](const Call& call) { *call.out<std::int32_t>() = call.replica; }};
}

void sum_over_replicas(std::span<const Call> calls, std::size_t operand, FoldLoop add, std::int64_t begin,
                       std::int64_t count) {
  Lane* const total = calls[0].out<Lane>(operand) + begin;
  std::memmove(total, calls[0].in<Lane>(operand) + begin, count * sizeof(Lane));
  for (const Call& call : calls.subspan(1)) add(call.in<Lane>(operand) + begin, total, 1, count);
  for (const Call& call : calls.subspan(1))
    std::memcpy(call.out<Lane>(operand) + begin, total, count * sizeof(Lane));
}

Kernel make_all_reduce(const ir::Node& node) {
  Kernel kernel;
  std::vector<std::pair<std::int64_t, FoldLoop>> operands;
  for (int i = 0; i < std::ssize(node.types); ++i) {
    operands.emplace_back(node.types[i].size(), find_fold_loop(ir::reduce_sum_op, node.types[i].dtype));
    kernel.overwrites.push_back({i, i});
  }
  kernel.run_together = [operands, threads = thread_count()](std::span<const Call> calls) {
    for (std::size_t i = 0; i < operands.size(); ++i) {
      parallel_ranges(threads, operands[i].first, 1 << 14, [&](std::int64_t begin, std::int64_t end) {
        sum_over_replicas(calls, i, operands[i].second, begin, end - begin);
      });
    }
  };
  return kernel;
}

Kernel make_all_gather(const ir::Node& node) {
  return {.run_together = [bytes = node.inputs[0].type().bytes()](std::span<const Call> calls) {
    for (const Call& to : calls) {
      for (int from = 0; from < std::ssize(calls); ++from) {
        std::memcpy(to.outputs[0] + from * bytes, calls[from].inputs[0], bytes);
      }
    }
  }};
}

}  // namespace

std::vector<KernelRecord> collective_kernels() {
  return {{&ir::replica_id_op, make_replica_id},
          {&ir::all_reduce_op, make_all_reduce},
          {&ir::all_gather_op, make_all_gather}};
}

}  // namespace octavo::cpu
