#include "engine/cpu/fused/view.h"

#include "base/fail.h"
#include "ir/ops.h"

namespace octavo::cpu {
namespace {

void apply_view(const ir::Node& node, Layout& layout) {
  const Layout input = layout;

  layout.shape = node.types[0].shape;
  if (const auto* broadcast = node.as(ir::broadcast_op)) {
    layout.strides.assign(layout.shape.size(), 0);
    for (std::size_t i = 0; i < input.shape.size(); ++i) {
      if (input.shape[i] != 1) layout.strides[broadcast->axes[i]] = input.strides[i];
    }
  } else if (const auto* reverse = node.as(ir::reverse_op)) {
    for (const std::int64_t axis : reverse->axes) {
      layout.offset += (input.shape[axis] - 1) * input.strides[axis];
      layout.strides[axis] *= -1;
    }
  } else if (const auto* transpose = node.as(ir::transpose_op)) {
    for (std::size_t i = 0; i < input.shape.size(); ++i) {
      layout.strides[i] = input.strides[transpose->permutation[i]];
    }
  } else if (const auto* slice = node.as(ir::slice_op)) {
    for (std::size_t i = 0; i < input.shape.size(); ++i) {
      layout.offset += slice->start[i] * input.strides[i];
      layout.strides[i] *= slice->step[i];
    }
  } else {
    fail("the CPU engine has no strides for {}", node.op->name);
  }
}

}  // namespace

ir::Value storage(ir::Value value) {
  while (value.node->is(ir::reshape_op)) value = value.node->inputs[0];
  return value;
}

Layout Layout::dense(const Shape& shape) {
  Ints strides(shape.size(), 1);
  for (std::int64_t axis = std::ssize(shape) - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * shape[axis];
  return {shape, strides, 0};
}

Layout Layout::collapsed() const {
  Layout result{{}, {}, offset};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!result.shape.empty() && result.strides.back() == strides[axis] * shape[axis]) {
      result.shape.back() *= shape[axis];
      result.strides.back() = strides[axis];
    } else {
      result.shape.push_back(shape[axis]);
      result.strides.push_back(strides[axis]);
    }
  }
  if (result.shape.size() > most_axes) refuse("the CPU engine handles at most {} axes", most_axes);
  return result.shape.empty() ? Layout{{1}, {0}, offset} : result;
}

std::int64_t Layout::repeating_span(std::int64_t period) const {
  if (strides.back() == 0) return shape.back();
  const std::size_t rank = shape.size();
  const bool repeats_rows = rank > 1 && strides[rank - 2] == 0 && shape.back() > 0;
  return repeats_rows && period % shape.back() == 0 ? shape[rank - 2] * shape.back() : 1;
}

bool is_view(const ir::Node& node) { return node.has(ir::Trait::view); }

View resolve_view(ir::Value value) {
  const ir::Node& node = *value.node;
  if (storage(value).node->is(ir::constant_op) || node.is(ir::iota_op)) {
    View view{{}, storage(value).node, {value.shape(), Ints(value.rank(), 0), 0}};
    if (const auto* iota = node.as(ir::iota_op)) view.layout.strides[iota->axis] = 1;
    return view;
  }
  if (!is_view(node)) return {storage(value), nullptr, Layout::dense(value.shape())};
  View view = resolve_view(node.inputs[0]);
  apply_view(node, view.layout);
  return view;
}

}  // namespace octavo::cpu
