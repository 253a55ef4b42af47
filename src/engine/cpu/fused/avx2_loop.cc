// A turn of the loop takes one cache line of each value, as two vectors. Each has half of the registers, and
// their instructions alternate op by op, so that one's latency hides behind the other's work.

#include "engine/cpu/fused/avx2_loop.h"

#ifdef __x86_64__

#include <xbyak/xbyak.h>
#include <xbyak/xbyak_util.h>

#include <algorithm>
#include <bit>

#include "engine/cpu/fused/sigmoid.h"

namespace octavo::cpu {
namespace {

using Xbyak::Address;
using Xbyak::Operand;
using Xbyak::Ymm;

constexpr int vector_bytes = 32, halves = 2, registers_per_half = 8;
constexpr int held_registers = registers_per_half - 2;  // the other two are for an op's own use
constexpr int pointer_registers = 10;
constexpr int prefetch_bytes = 2048;

class Avx2Loop : public CompiledLoop, private Xbyak::CodeGenerator {
 public:
  explicit Avx2Loop(const LoopPlan& plan)
      : CodeGenerator(room_for(plan), Xbyak::DontSetProtectRWE), plan_(plan) {
    holders_.fill(none);
    write_loop();
    write_constants();
    setProtectModeRE();
    run = getCode<decltype(run)>();
  }

 private:
  static constexpr int none = -1;

  static std::size_t room_for(const LoopPlan& plan) {
    constexpr std::size_t for_frame_and_constants = 1024, for_longest_step = 512;
    return for_frame_and_constants + for_longest_step * plan.steps.size();
  }

  void write_loop() {
    const Xbyak::util::StackFrame frame(this, 2, pointer_registers + 2);
    table_ = frame.p[0];
    offset_ = frame.t[pointer_registers];
    spare_pointer_ = frame.t[pointer_registers + 1];
    for (const int slot : slots_in_memory()) {
      if (pointers_.size() < pointer_registers && pointers_.try_emplace(slot, frame.t[pointers_.size()]).second)
        mov(pointers_[slot], entry_of(slot));
    }
    const Xbyak::Reg64& end = frame.p[1];
    shl(end, 2);
    xor_(offset_, offset_);
    align(32);
    const Xbyak::Label turn = L();
    for (const auto& [slot, hint] : plan_.hints) {
      if (hint == LoopPlan::Hint::streamed) prefetcht0(ptr[pointer_to(slot) + offset_ + prefetch_bytes]);
    }
    for (now_ = 0; now_ < plan_.steps.size(); ++now_) write_step(plan_.steps[now_]);
    add(offset_, halves * vector_bytes);
    cmp(offset_, end);
    jb(turn, T_NEAR);
    vzeroupper();
  }

  void write_constants() {
    align(vector_bytes);
    for (auto& [bits, label] : constants_) {
      L(label);
      for (int lane = 0; lane < vector_bytes / 4; ++lane) dd(bits);
    }
  }

  std::vector<int> slots_in_memory() const {
    std::vector<int> slots, computed;
    for (const LoopPlan::Step& step : plan_.steps) {
      for (const int slot : step.operands) {
        if (std::ranges::count(computed, slot) == 0 && !has(slot, LoopPlan::Hint::zero)) slots.push_back(slot);
      }
      computed.push_back(step.target);
      if (step.is_stored) slots.push_back(step.target);
    }
    return slots;
  }

  bool has(int slot, LoopPlan::Hint hint) const {
    return plan_.hints.contains(slot) && plan_.hints.at(slot) == hint;
  }

  Address entry_of(int slot) { return ptr[table_ + slot * sizeof(Lane*)]; }

  /// It holds until the next call.
  Xbyak::Reg64 pointer_to(int slot) {
    if (pointers_.contains(slot)) return pointers_[slot];
    mov(spare_pointer_, entry_of(slot));
    return spare_pointer_;
  }

  Address memory_of(int slot) {
    if (has(slot, LoopPlan::Hint::zero)) return bits(0);
    if (has(slot, LoopPlan::Hint::scalar)) return ptr[pointer_to(slot)];
    return ptr[pointer_to(slot) + offset_ + half_ * vector_bytes];
  }

  Address bits(Lane value) { return ptr[rip + constants_[value]]; }
  Address number(float value) { return bits(std::bit_cast<Lane>(value)); }

  Ymm vector(std::ptrdiff_t index) const { return Ymm(half_ * registers_per_half + static_cast<int>(index)); }
  std::ptrdiff_t holder_of(int slot) const { return std::ranges::find(holders_, slot) - holders_.begin(); }

  /// A value's register, or else `spare` with the value loaded into it.
  Ymm in_register(int slot, const Ymm& spare) {
    if (holder_of(slot) < held_registers) return vector(holder_of(slot));
    vmovups(spare, memory_of(slot));
    return spare;
  }

  /// A value's register or its memory, for the very next instruction.
  const Operand& anywhere(int slot) {
    if (holder_of(slot) < held_registers) return last_register_ = vector(holder_of(slot));
    return last_address_.emplace(memory_of(slot));
  }

  /// The first step from `first` on that reads a slot, or the number of steps.
  std::size_t next_read(int slot, std::size_t first) const {
    while (first < plan_.steps.size() && std::ranges::count(plan_.steps[first].operands, slot) == 0) ++first;
    return first;
  }

  /// Where all registers are taken, the value that is wanted last goes to its memory.
  std::ptrdiff_t free_register() {
    const std::ptrdiff_t index =
        std::ranges::max_element(holders_, {}, [&](int slot) { return next_read(slot, now_); }) -
        holders_.begin();
    const bool is_wanted = next_read(holders_[index], now_) < plan_.steps.size();
    for (half_ = 0; is_wanted && half_ < halves; ++half_) vmovups(memory_of(holders_[index]), vector(index));
    holders_[index] = none;
    return index;
  }

  void write_step(const LoopPlan::Step& step) {
    const std::ptrdiff_t index = free_register();
    for (half_ = 0; half_ < halves; ++half_) write_op(step, vector(index));
    // Totals are not aligned, so the first half's store could hold up the second's load.
    for (half_ = 0; step.is_stored && half_ < halves; ++half_) vmovups(memory_of(step.target), vector(index));
    holders_[index] = step.target;
  }

  /// `out` is none of the operands.
  void write_op(const LoopPlan::Step& step, const Ymm& out) {
    const auto [a, b, c] = step.operands;
    const Ymm spare = vector(held_registers), other_spare = vector(held_registers + 1);
    const Ymm x = in_register(a, spare);
    switch (step.op) {
      case LaneOp::add: return vaddps(out, x, anywhere(b));
      case LaneOp::subtract: return vsubps(out, x, anywhere(b));
      case LaneOp::multiply: return vmulps(out, x, anywhere(b));
      case LaneOp::divide: return vdivps(out, x, anywhere(b));
      case LaneOp::maximum: vmaxps(out, x, anywhere(b)); return keep_nan(out, x, other_spare);
      case LaneOp::minimum: vminps(out, x, anywhere(b)); return keep_nan(out, x, other_spare);
      case LaneOp::negate: return vxorps(out, x, number(-0.0F));
      case LaneOp::abs: return vandps(out, x, bits(0x7fffffff));
      case LaneOp::sqrt: return vsqrtps(out, x);
      case LaneOp::sigmoid: return write_sigmoid(out, x, spare, other_spare);
      case LaneOp::equal: return vcmpeqps(out, x, anywhere(b));
      case LaneOp::less: return vcmpltps(out, x, anywhere(b));
      case LaneOp::less_equal: return vcmpleps(out, x, anywhere(b));
      case LaneOp::select: return write_select(out, x, b, c);
      case LaneOp::bit_and: return vandps(out, x, anywhere(b));
      case LaneOp::bit_or: return vorps(out, x, anywhere(b));
      case LaneOp::add_integers: return vpaddd(out, x, anywhere(b));
      case LaneOp::hash: vpxor(out, x, anywhere(b)); return mix_bits(out, spare);
      case LaneOp::shift_right: return vpsrlvd(out, x, anywhere(b));
      case LaneOp::from_boolean: return vandps(out, x, number(1));
      case LaneOp::from_int32: return vcvtdq2ps(out, x);
    }
  }

  /// The instructions for extremes give their second operand if either is a NaN.
  void keep_nan(const Ymm& out, const Ymm& x, const Ymm& spare) {
    vcmpunordps(spare, x, x);
    vblendvps(out, out, x, spare);
  }

  void write_select(const Ymm& out, const Ymm& mask, int if_true, int if_false) {
    if (has(if_false, LoopPlan::Hint::zero)) return vandps(out, mask, anywhere(if_true));
    if (has(if_true, LoopPlan::Hint::zero)) return vandnps(out, mask, anywhere(if_false));
    const Ymm otherwise = in_register(if_false, out);
    vblendvps(out, otherwise, anywhere(if_true), mask);
  }

  void mix_bits(const Ymm& out, const Ymm& spare) {
    for (const auto& [shift, factor] : hash_rounds) {
      vpsrld(spare, out, shift);
      vpxor(out, out, spare);
      if (factor != 1) vpmulld(out, out, bits(factor));
    }
  }

  /// `rest` may be `x`, which then is not read again.
  void write_sigmoid(const Ymm& out, const Ymm& x, const Ymm& rest, const Ymm& power) {
    using namespace sigmoid_recipe;
    vmovups(out, number(lowest));
    vmaxps(out, out, x);
    vmovups(rest, number(highest));
    vminps(rest, rest, out);
    vmovups(power, number(rounder));
    vfnmadd231ps(power, rest, number(log2_e));
    vsubps(out, power, number(rounder));
    vfmadd231ps(rest, out, number(ln_2));
    vpslld(power, power, 23);
    vmovups(out, number(series[0]));
    for (const float coefficient : std::span(series).subspan<1>()) vfmadd213ps(out, rest, number(coefficient));
    vmovups(rest, number(1));
    vfmadd213ps(out, power, rest);
    vdivps(out, rest, out);
  }

  LoopPlan plan_;
  std::size_t now_ = 0;  // the step that is being written
  int half_ = 0;         // and for which vector
  Xbyak::Reg64 table_, offset_, spare_pointer_;
  std::map<int, Xbyak::Reg64> pointers_;      // by slot
  std::array<int, held_registers> holders_{};  // the slot in each register
  std::map<Lane, Xbyak::Label> constants_;
  Ymm last_register_;
  std::optional<Address> last_address_;
};

}  // namespace

std::shared_ptr<const CompiledLoop> write_avx2_loop(const LoopPlan& plan) {
  try {
    return std::make_shared<const Avx2Loop>(plan);
  } catch (const Xbyak::Error& error) {
    if (error == Xbyak::ERR_CANT_PROTECT || error == Xbyak::ERR_CANT_ALLOC) return nullptr;
    throw;
  }
}

}  // namespace octavo::cpu

#else

std::shared_ptr<const octavo::cpu::CompiledLoop> octavo::cpu::write_avx2_loop(const LoopPlan&) {
  return nullptr;
}

#endif
