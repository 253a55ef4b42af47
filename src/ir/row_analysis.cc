#include "ir/row_analysis.h"

#include <algorithm>
#include <functional>

#include "base/axes.h"
#include "ir/ops.h"

namespace octavo::ir {
namespace {

using RowAxes = std::vector<RowAxis>;

constexpr std::int64_t lost = -1;

bool is_any_of(const Node& node, std::initializer_list<const Op*> ops) {
  return std::ranges::count(ops, node.op) > 0;
}

const RowAxis* find_same(const RowAxes& axes, const RowAxis& wanted) {
  const auto found = std::ranges::find_if(
      axes, [&](const RowAxis& rows) { return rows.axis == wanted.axis && rows.inner == wanted.inner; });
  return found == axes.end() ? nullptr : &*found;
}

std::int64_t position_in(const Ints& axes, std::int64_t axis) {
  const auto found = std::ranges::find(axes, axis);
  return found == axes.end() ? lost : found - axes.begin();
}

/// The elements between neighbours along an axis.
std::int64_t stride_of(const Shape& shape, std::int64_t axis) {
  return element_count(subvector(shape, axis + 1));
}

RowAxes with_unknown_padding(RowAxes axes) {
  for (RowAxis& rows : axes) rows.padding.reset();
  return axes;
}

/// For an op that mixes the elements of a row, and makes zeros of zeros.
RowAxes with_only_zero_padding(RowAxes axes) {
  for (RowAxis& rows : axes) {
    if (rows.padding != 0) rows.padding.reset();
  }
  return axes;
}

/// The row axes of one result of a node.
class RowRule {
 public:
  RowRule(Value result, const std::vector<RowFacts>& operands, std::int64_t capacity)
      : result_(result), node_(*result.node), operands_(operands), capacity_(capacity) {}

  RowAxes apply() const {
    if (node_.has(Trait::replica_uniform) ||
        is_any_of(node_, {&conv_kernel_gradient_op, &scatter_add_op, &moments_op})) {
      return {};
    }
    if (is_any_of(node_, {&identity_op, &stop_gradient_op})) return operands_[0].axes;
    if (node_.has(Trait::elementwise)) return of_elementwise();
    if (node_.has(Trait::reduction) || node_.is(argmax_op)) return of_reduction();
    if (node_.is(reshape_op)) return of_reshape();
    if (node_.is(broadcast_op)) return of_broadcast();
    if (const auto* moves = node_.as(transpose_op))
      return moved(0, [&](const RowAxis& rows) { return position_in(moves->permutation, rows.axis); });
    if (const auto* flip = node_.as(reverse_op))
      return kept(0, [&](const RowAxis& rows) { return position_in(flip->axes, rows.axis) == lost; });
    if (node_.is(slice_op)) return of_slice();
    if (node_.is(concatenate_op)) return of_concatenation();
    if (node_.is(gather_op)) return of_gather();
    if (node_.is(matmul_op)) return of_matmul();
    if (is_any_of(node_, {&lstm_op, &gru_op, &attention_op})) return of_layer();
    if (const LoopAttributes* loop = loop_of(node_)) {
      if (result_.index >= loop->carries) return {};
      return with_unknown_padding(operands_[loop->constants + result_.index].axes);
    }
    // The other ops, such as convolutions, pools and softmax, leave in place an axis whose size they keep.
    if (node_.inputs[0].rank() != result_.rank()) return {};
    return with_unknown_padding(kept(
        0, [&](const RowAxis& rows) { return node_.inputs[0].dim(rows.axis) == result_.dim(rows.axis); }));
  }

 private:
  /// `destination` gives an axis of the result, or `lost`.
  RowAxes moved(std::size_t operand, const std::function<std::int64_t(const RowAxis&)>& destination) const {
    RowAxes axes;
    for (const RowAxis& rows : operands_[operand].axes) {
      if (const std::int64_t axis = destination(rows); axis != lost)
        axes.push_back({axis, rows.inner, rows.padding});
    }
    return axes;
  }

  RowAxes kept(std::size_t operand, const std::function<bool(const RowAxis&)>& stays) const {
    return moved(operand, [&](const RowAxis& rows) { return stays(rows) ? rows.axis : lost; });
  }

  std::optional<double> operand_padding(std::size_t operand, const RowAxis& rows) const {
    const RowAxis* same = find_same(operands_[operand].axes, rows);
    return same != nullptr ? same->padding : constant_value(node_.inputs[operand]);
  }

  /// Padding repeats a real row, so a product of it with zero is taken to be zero.
  std::optional<double> elementwise_padding(const RowAxis& rows) const {
    std::vector<std::optional<double>> known;
    for (std::size_t i = 0; i < operands_.size(); ++i) known.push_back(operand_padding(i, rows));
    if (node_.is(select_op)) return known[0] == 0 || known[1] == known[2] ? known[2] : std::nullopt;
    const auto zeros = std::count(known.begin(), known.end(), 0.0);
    bool is_zero = false;
    if (is_any_of(node_, {&multiply_op, &and_op})) {
      is_zero = zeros > 0;
    } else if (node_.is(divide_op)) {
      is_zero = known[0] == 0 && known[1] != 0;
    } else if (is_any_of(node_, {&convert_op, &negate_op, &abs_op, &sqrt_op, &relu_op, &add_op, &subtract_op,
                                 &maximum_op, &minimum_op, &less_op, &or_op})) {
      is_zero = zeros == std::ssize(known);
    }
    return is_zero ? std::optional(0.0) : std::nullopt;
  }

  RowAxes of_elementwise() const {
    RowAxes axes;
    for (const RowFacts& operand : operands_) merge_row_axes(axes, operand.axes);
    for (RowAxis& rows : axes) rows.padding = elementwise_padding(rows);
    return axes;
  }

  RowAxes of_reduction() const {
    const Ints left = other_axes(node_.inputs[0].rank(), node_.attributes.get<AxesAttributes>().axes);
    return with_only_zero_padding(
        moved(0, [&](const RowAxis& rows) { return position_in(left, rows.axis); }));
  }

  RowAxes of_broadcast() const {
    return moved(0, [&](const RowAxis& rows) {
      const std::int64_t axis = node_.as(broadcast_op)->axes[rows.axis];
      return result_.dim(axis) == node_.inputs[0].dim(rows.axis) ? axis : lost;
    });
  }

  RowAxes of_reshape() const {
    RowAxes axes;
    const Shape& shape = result_.shape();
    for (const RowAxis& rows : operands_[0].axes) {
      const std::int64_t stride = rows.inner * stride_of(node_.inputs[0].shape(), rows.axis);
      Ints holders = index_range(0, result_.rank());
      std::erase_if(holders, [&](std::int64_t axis) {
        const std::int64_t step = stride_of(shape, axis);
        return stride % step != 0 || step * shape[axis] % (stride * capacity_) != 0;
      });
      if (holders.empty()) continue;
      // Only a single row fits several axes. The first that holds nothing else is the likeliest.
      const auto alone =
          std::ranges::find(holders, capacity_, [&](std::int64_t axis) { return shape[axis]; });
      const bool stays = position_in(holders, rows.axis) != lost && shape[rows.axis] == capacity_;
      const bool leads = rows.axis == 0 && holders[0] == 0;
      const std::int64_t axis = leads || alone == holders.end() ? holders[0] : stays ? rows.axis : *alone;
      axes.push_back({axis, stride / stride_of(shape, axis), rows.padding});
    }
    return axes;
  }

  RowAxes of_slice() const {
    const SliceAttributes& cut = *node_.as(slice_op);
    return kept(0, [&](const RowAxis& rows) {
      const std::int64_t period = rows.inner * capacity_;
      return cut.step[rows.axis] == 1 && cut.start[rows.axis] % period == 0 &&
             cut.stop[rows.axis] % period == 0;
    });
  }

  /// Along their own axis, rows can follow only rows.
  RowAxes of_concatenation() const {
    RowAxes axes;
    for (const RowFacts& part : operands_) merge_row_axes(axes, part.axes);
    std::erase_if(axes, [&](const RowAxis& rows) {
      const auto lacks_them = [&](const RowFacts& part) { return find_same(part.axes, rows) == nullptr; };
      return rows.axis == node_.as(concatenate_op)->axis && std::ranges::any_of(operands_, lacks_them);
    });
    for (RowAxis& rows : axes) {
      for (std::size_t i = 0; i < operands_.size(); ++i) {
        if (operand_padding(i, rows) != rows.padding) rows.padding.reset();
      }
    }
    return axes;
  }

  RowAxes of_gather() const {
    const std::int64_t shift = node_.inputs[1].rank() - 1;
    return joined(with_unknown_padding(operands_[1].axes),
                  moved(0, [&](const RowAxis& rows) { return rows.axis == 0 ? lost : rows.axis + shift; }));
  }

  RowAxes of_matmul() const {
    const auto [transpose_a, transpose_b] = *node_.as(matmul_op);
    const std::int64_t last = result_.rank() - 1;
    const auto side = [&](std::size_t operand, std::int64_t depth, std::int64_t destination) {
      return moved(operand, [&](const RowAxis& rows) {
        if (rows.axis == depth) return lost;
        return rows.axis < last - 1 ? rows.axis : destination;
      });
    };
    RowAxes axes = side(0, transpose_a ? last - 1 : last, last - 1);
    merge_row_axes(axes, side(1, transpose_b ? last : last - 1, last));
    return with_only_zero_padding(axes);
  }

  /// Whichever operands have rows, they and the results have them first.
  RowAxes of_layer() const {
    RowAxes axes;
    for (std::size_t i = 0; i < operands_.size(); ++i)
      merge_row_axes(axes, kept(i, [](const RowAxis& rows) { return rows.axis == 0; }));
    return with_unknown_padding(axes);
  }

  Value result_;
  const Node& node_;
  const std::vector<RowFacts>& operands_;
  std::int64_t capacity_;
};

RowFacts derived_facts(Value result, const std::vector<RowFacts>& operands, std::int64_t capacity) {
  RowFacts facts;
  for (const RowFacts& operand : operands) facts.spread = std::max(facts.spread, operand.spread);
  if (result.node->has(Trait::replica_uniform)) facts.spread = Spread::mirrored;
  if (result.node->has(Trait::replica_varying)) facts.spread = Spread::varying;
  const auto has_rows = [](const RowFacts& operand) { return !operand.axes.empty(); };
  if (result.type().size() > 0 && std::ranges::any_of(operands, has_rows))
    facts.axes = RowRule(result, operands, capacity).apply();
  return facts;
}

}  // namespace

void merge_row_axes(RowAxes& axes, const RowAxes& more) {
  for (const RowAxis& rows : more) {
    if (find_same(axes, rows) == nullptr) axes.push_back(rows);
  }
}

RowFacts RowAnalysis::facts_of(Value x) {
  for (; visited_ <= x.node->id; ++visited_) {
    const Node& node = graph_.nodes()[visited_];
    std::vector<RowFacts> operands;
    for (const Value input : node.inputs) operands.push_back(facts_.at(input));
    for (const Value result : node.results()) {
      if (!facts_.contains(result)) facts_[result] = derived_facts(result, operands, capacity_);
    }
  }
  return facts_.at(x);
}

}  // namespace octavo::ir
