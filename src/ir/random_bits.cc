#include "ir/random_bits.h"

#include "ir/build.h"

namespace octavo::ir {
namespace {

constexpr double discarded_bits = 32 - random_bit_count;

/// The one number that `x` repeats, as a vector, if it visibly does.
Value repeated_number(Value x) {
  if (x.node->is(broadcast_op)) x = x.node->inputs[0];
  return x.type().size() == 1 ? reshape(x, {1}) : Value();
}

}  // namespace

Value random_bits(const Shape& shape, Value first_key, Value second_key, Value first) {
  Value position = iota(first_key.graph(), {uint32, {element_count(shape)}}, 0);
  if (first) position = position + first;
  const Value hashed = binary(hash_op, binary(hash_op, position, first_key), second_key);
  return reshape(convert(binary(shift_right_op, hashed, discarded_bits), int32), shape);
}

Value random_bits(const Shape& shape, Value draw) {
  const Values parts = split(draw, 3, 0);
  return random_bits(shape, parts[0], parts[1], parts[2]);
}

Value draw_of(Value bits) {
  // Steps back through a node of that op, and gives its last operand.
  const auto undo = [&bits](const Op& op) {
    const Node& node = *bits.node;
    if (!node.is(op)) return Value();
    bits = node.inputs[0];
    return node.inputs.back();
  };
  undo(reshape_op);
  if (bits.type() != Type{int32, {bits.type().size()}} || !undo(convert_op)) return {};
  const Value shift = undo(shift_right_op), second_key = undo(hash_op), first_key = undo(hash_op);
  const Value first = undo(add_op);
  if (!shift || constant_value(shift) != discarded_bits || !first_key || !bits.node->is(iota_op)) return {};
  const Values parts{repeated_number(first_key), repeated_number(second_key),
                     first ? repeated_number(first) : full(bits.graph(), {uint32, {1}}, 0)};
  return parts[0] && parts[1] && parts[2] ? concatenate(parts, 0) : Value();
}

}  // namespace octavo::ir
