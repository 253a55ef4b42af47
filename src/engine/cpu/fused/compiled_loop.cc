#include "engine/cpu/fused/compiled_loop.h"

#include <algorithm>
#include <mutex>

#include "engine/cpu/fused/avx2_loop.h"

namespace octavo::cpu {
namespace {

constexpr std::int64_t avx2_lanes = 8;

using Forms = std::initializer_list<std::pair<const ir::Op*, LaneOp>>;

std::optional<LaneOp> find_form(const ir::Op& op, Forms forms) {
  const auto found = std::ranges::find(forms, &op, &Forms::value_type::first);
  return found == forms.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::optional<LaneOp> find_lane_op(const ir::Op& op, DType operand, DType result) {
  if (op == ir::select_op) return LaneOp::select;
  if (op == ir::convert_op) {
    if (result != float32 || (operand != boolean && operand != int32)) return std::nullopt;
    return operand == boolean ? LaneOp::from_boolean : LaneOp::from_int32;
  }
  if (!is_floating(operand)) {
    return find_form(op, {{&ir::and_op, LaneOp::bit_and},
                          {&ir::or_op, LaneOp::bit_or},
                          {&ir::add_op, LaneOp::add_integers},
                          {&ir::hash_op, LaneOp::hash},
                          {&ir::shift_right_op, LaneOp::shift_right}});
  }
  return find_form(op, {{&ir::add_op, LaneOp::add},
                        {&ir::subtract_op, LaneOp::subtract},
                        {&ir::multiply_op, LaneOp::multiply},
                        {&ir::divide_op, LaneOp::divide},
                        {&ir::maximum_op, LaneOp::maximum},
                        {&ir::minimum_op, LaneOp::minimum},
                        {&ir::negate_op, LaneOp::negate},
                        {&ir::abs_op, LaneOp::abs},
                        {&ir::sqrt_op, LaneOp::sqrt},
                        {&ir::sigmoid_op, LaneOp::sigmoid},
                        {&ir::equal_op, LaneOp::equal},
                        {&ir::less_op, LaneOp::less},
                        {&ir::less_equal_op, LaneOp::less_equal}});
}

bool gains_from_compiling(LaneOp op) {
  return lanes_per_vector() == avx2_lanes || (op != LaneOp::sigmoid && op != LaneOp::hash);
}

std::shared_ptr<const CompiledLoop> compile_loop(const LoopPlan& plan) {
  if (lanes_per_vector() < avx2_lanes) return nullptr;
  static std::mutex mutex;
  static std::map<LoopPlan, std::weak_ptr<const CompiledLoop>> loops;
  const std::lock_guard lock(mutex);
  if (const auto found = loops.find(plan); found != loops.end()) {
    if (auto loop = found->second.lock()) return loop;
  }
  std::erase_if(loops, [](const auto& entry) { return entry.second.expired(); });
  auto loop = write_avx2_loop(plan);
  loops[plan] = loop;
  return loop;
}

}  // namespace octavo::cpu
