// A turn of the loop takes one cache line of each value, as two halves. The first registers hold pairs of
// such halves, the last two are for an op's own use, and those between keep what all turns have in common.

#include "engine/cpu/fused/avx2_loop.h"

#ifdef __x86_64__

#include <xbyak/xbyak.h>
#include <xbyak/xbyak_util.h>

#include <algorithm>
#include <bit>
#include <span>

#include "engine/cpu/fused/decay.h"

namespace octavo::cpu {
namespace {

using Xbyak::Address;
using Xbyak::Operand;
using Xbyak::Ymm;

constexpr int vector_bytes = 32, halves = 2;
constexpr int vector_registers = 14, most_held_values = vector_registers / halves, pointer_registers = 10;
constexpr int prefetch_bytes = 1024;

class Avx2Loop : public CompiledLoop, private Xbyak::CodeGenerator {
 public:
  explicit Avx2Loop(const LoopPlan& plan)
      : CodeGenerator(room_for(plan), Xbyak::DontSetProtectRWE),
        plan_(plan),
        holders_(std::min(count_live_values(), most_held_values), none),
        next_common_register_(halves * static_cast<int>(holders_.size())) {
    write_function();
    write_constants();
    setProtectModeRE();
    run = getCode<decltype(run)>();
  }

 private:
  static constexpr int none = -1;

  static std::size_t room_for(const LoopPlan& plan) {
    constexpr std::size_t for_frame_and_constants = 1536, for_longest_step = 512;
    return for_frame_and_constants + for_longest_step * plan.steps.size();
  }

  /// The most that any step needs at once: its result, and the earlier ones that are still to be read.
  int count_live_values() const {
    std::ptrdiff_t most = 0;
    for (std::size_t now = 0; now < plan_.steps.size(); ++now) {
      const auto is_live = [&](const LoopPlan::Step& step) { return is_read_from(now, step.target); };
      most = std::max(most, std::ranges::count_if(std::span(plan_.steps).first(now), is_live));
    }
    return static_cast<int>(most) + 1;
  }

  /// The loop comes first, since writing it shows what to set up.
  void write_function() {
    Xbyak::util::StackFrame frame(this, 2, pointer_registers + 2, 0, /*makeEpilog=*/false);
    table_ = frame.p[0];
    offset_ = frame.t[pointer_registers];
    spare_pointer_ = frame.t[pointer_registers + 1];
    for (int i = 0; i < pointer_registers; ++i) free_pointers_.push_back(frame.t[i]);
    const Xbyak::Reg64 end = frame.p[1];
    Xbyak::Label set_up, turn;
    shl(end, 2);
    jmp(set_up, T_NEAR);
    align(64);
    L(turn);
    write_turn();
    cmp(offset_, end);
    jb(turn, T_NEAR);
    vzeroupper();
    frame.close();
    L(set_up);
    write_set_up();
    jmp(turn, T_NEAR);
  }

  void write_turn() {
    for (const auto& [slot, hint] : plan_.hints) {
      if (hint == LoopPlan::Hint::streamed) prefetcht0(ptr[pointer_to(slot) + offset_ + prefetch_bytes]);
    }
    for (now_ = 0; now_ < plan_.steps.size(); ++now_) write_step(plan_.steps[now_]);
    add(offset_, halves * vector_bytes);
  }

  void write_set_up() {
    for (const auto& [slot, pointer] : pointers_) mov(pointer, entry_of(slot));
    for (const auto& [value, vector] : constant_registers_) vmovups(vector, ptr[rip + constants_[value]]);
    for (const auto& [slot, vector] : scalar_registers_) {
      mov(spare_pointer_, entry_of(slot));
      vmovups(vector, ptr[spare_pointer_]);
    }
    xor_(offset_, offset_);
  }

  void write_constants() {
    align(vector_bytes);
    for (auto& [value, label] : constants_) {
      L(label);
      for (int lane = 0; lane < vector_bytes / 4; ++lane) dd(value);
    }
  }

  bool has(int slot, LoopPlan::Hint hint) const {
    return plan_.hints.contains(slot) && plan_.hints.at(slot) == hint;
  }

  Address entry_of(int slot) { return ptr[table_ + slot * sizeof(Lane*)]; }

  /// It holds until the next call.
  Xbyak::Reg64 pointer_to(int slot) {
    if (!free_pointers_.empty() && pointers_.try_emplace(slot, free_pointers_.back()).second)
      free_pointers_.pop_back();
    if (pointers_.contains(slot)) return pointers_[slot];
    mov(spare_pointer_, entry_of(slot));
    return spare_pointer_;
  }

  Address memory_of(int slot) { return ptr[pointer_to(slot) + offset_ + half_ * vector_bytes]; }
  Ymm held(std::ptrdiff_t index) const { return Ymm(static_cast<int>(index) * halves + half_); }

  /// Whether the key has a register for the whole loop. It gets one while there are any.
  template <class Key>
  bool stays_in_register(std::map<Key, Ymm>& registers, Key key) {
    if (next_common_register_ < vector_registers && registers.try_emplace(key, next_common_register_).second)
      ++next_common_register_;
    return registers.contains(key);
  }

  // These three give a register or memory, for the very next instruction.

  const Operand& bits(Lane value) {
    if (stays_in_register(constant_registers_, value)) return constant_registers_[value];
    return last_address_.emplace(ptr[rip + constants_[value]]);
  }
  const Operand& number(float value) { return bits(std::bit_cast<Lane>(value)); }
  const Operand& lanes(int slot) {
    if (const auto holder = std::ranges::find(holders_, slot); holder != holders_.end())
      return last_register_ = held(holder - holders_.begin());
    if (has(slot, LoopPlan::Hint::zero)) return bits(0);
    if (!has(slot, LoopPlan::Hint::scalar) && !has(slot, LoopPlan::Hint::number))
      return last_address_.emplace(memory_of(slot));
    if (stays_in_register(scalar_registers_, slot)) return scalar_registers_[slot];
    return last_address_.emplace(ptr[pointer_to(slot)]);
  }

  /// Loads it into `spare` if it is memory.
  Ymm in_register(const Operand& operand, const Ymm& spare) {
    if (operand.isYMM()) return Ymm(operand.getIdx());
    vmovups(spare, operand);
    return spare;
  }

  /// The first step from `first` on that reads a slot, or the number of steps.
  std::size_t next_read(std::size_t first, int slot) const {
    while (first < plan_.steps.size() && std::ranges::count(plan_.steps[first].operands, slot) == 0) ++first;
    return first;
  }
  bool is_read_from(std::size_t first, int slot) const { return next_read(first, slot) < plan_.steps.size(); }

  /// Where all registers are taken, the value that is wanted last goes to its memory.
  std::ptrdiff_t free_holder() {
    const auto holder =
        std::ranges::max_element(holders_, {}, [&](int slot) { return next_read(now_, slot); });
    const int slot = std::exchange(*holder, none);
    const std::ptrdiff_t index = holder - holders_.begin();
    if (is_read_from(now_, slot)) store(slot, index);
    return index;
  }

  void store(int slot, std::ptrdiff_t holder) {
    for (half_ = 0; half_ < halves; ++half_) vmovups(memory_of(slot), held(holder));
  }

  void write_step(const LoopPlan::Step& step) {
    const std::ptrdiff_t holder = free_holder();
    for (half_ = 0; half_ < halves; ++half_) write_op(step, held(holder));
    if (step.is_stored) store(step.target, holder);
    holders_[holder] = step.target;
  }

  /// `out` is none of the operands.
  void write_op(const LoopPlan::Step& step, const Ymm& out) {
    const auto [a, b, c] = step.operands;
    const Ymm x = in_register(lanes(a), spare_);
    switch (step.op) {
      case LaneOp::add:
        return vaddps(out, x, lanes(b));
      case LaneOp::subtract:
        return vsubps(out, x, lanes(b));
      case LaneOp::multiply:
        return vmulps(out, x, lanes(b));
      case LaneOp::divide:
        return vdivps(out, x, lanes(b));
      case LaneOp::maximum:
      case LaneOp::minimum:
        return write_extreme(step.op, out, x, b);
      case LaneOp::negate:
        return vxorps(out, x, number(-0.0F));
      case LaneOp::abs:
        return vandps(out, x, bits(0x7fffffff));
      case LaneOp::sqrt:
        return vsqrtps(out, x);
      case LaneOp::sigmoid:
        return write_sigmoid(out, x);
      case LaneOp::equal:
        return vcmpeqps(out, x, lanes(b));
      case LaneOp::less:
        return vcmpltps(out, x, lanes(b));
      case LaneOp::less_equal:
        return vcmpleps(out, x, lanes(b));
      case LaneOp::select:
        return write_select(out, x, b, c);
      case LaneOp::bit_and:
        return vandps(out, x, lanes(b));
      case LaneOp::bit_or:
        return vorps(out, x, lanes(b));
      case LaneOp::add_integers:
        return vpaddd(out, x, lanes(b));
      case LaneOp::hash:
        vpxor(out, x, lanes(b));
        return mix_bits(out);
      case LaneOp::shift_right:
        return vpsrlvd(out, x, lanes(b));
      case LaneOp::from_boolean:
        return vandps(out, x, number(1));
      case LaneOp::from_int32:
        return vcvtdq2ps(out, x);
    }
  }

  /// Where either operand is a NaN, the instructions give the second.
  void write_extreme(LaneOp op, const Ymm& out, const Ymm& x, int other) {
    const Ymm y = in_register(lanes(other), other_spare_);
    op == LaneOp::maximum ? vmaxps(out, y, x) : vminps(out, y, x);
    if (has(other, LoopPlan::Hint::zero) || has(other, LoopPlan::Hint::number)) return;
    vcmpunordps(spare_, y, y);
    vblendvps(out, out, y, spare_);
  }

  void write_select(const Ymm& out, const Ymm& mask, int if_true, int if_false) {
    if (has(if_false, LoopPlan::Hint::zero)) return vandps(out, mask, lanes(if_true));
    if (has(if_true, LoopPlan::Hint::zero)) return vandnps(out, mask, lanes(if_false));
    const Ymm otherwise = in_register(lanes(if_false), out);
    vblendvps(out, otherwise, lanes(if_true), mask);
  }

  void mix_bits(const Ymm& out) {
    for (const auto& [shift, factor] : hash_rounds) {
      vpsrld(spare_, out, shift);
      vpxor(out, out, spare_);
      if (factor != 1) vpmulld(out, out, bits(factor));
    }
  }

  void write_sigmoid(const Ymm& out, const Ymm& x) {
    using namespace decay;
    const Ymm &rest = spare_, &power = other_spare_;
    vmaxps(out, in_register(number(lowest), out), x);
    vminps(rest, in_register(number(highest), rest), out);
    vmovups(power, number(rounder));
    vfnmadd231ps(power, rest, number(log2_e));
    vsubps(out, power, number(rounder));
    vfmadd231ps(rest, out, number(ln_2));
    vpslld(power, power, 23);
    vmovups(out, number(series[0]));
    for (const float coefficient : std::span(series).subspan<1>())
      vfmadd213ps(out, rest, number(coefficient));
    vfmadd213ps(out, power, number(1));
    vdivps(out, in_register(number(1), rest), out);
  }

  LoopPlan plan_;
  std::size_t now_ = 0;  // the step that is being written
  int half_ = 0;         // and which half of it

  Xbyak::Reg64 table_, offset_, spare_pointer_;
  std::vector<Xbyak::Reg64> free_pointers_;
  std::map<int, Xbyak::Reg64> pointers_;  // by slot

  const Ymm spare_{vector_registers}, other_spare_{vector_registers + 1};
  std::vector<int> holders_;  // the slot in each pair of registers
  int next_common_register_;
  std::map<int, Ymm> scalar_registers_;  // by slot
  std::map<Lane, Ymm> constant_registers_;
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
