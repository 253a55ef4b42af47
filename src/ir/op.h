#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace octavo::ir {

/// What a gradient rule is given.
struct Backward {
  const Node& node;
  const Values& cotangents;         // one per result; absent where it is zero
  const std::vector<bool>& wanted;  // one per input; a rule may skip the others

  Value input(int index = 0) const { return node.inputs[index]; }
  Value output() const { return node.result(); }
  /// The cotangent of one result, with zeros written out.
  Value cotangent(int index = 0) const;
  const Attributes& attributes() const { return node.attributes; }
};

/// Everything about an op that does not depend on the engine.
struct Op {
  std::string_view name;
  /// Checks the operands and gives the results' types.
  std::function<Types(const Types&, const Attributes&)> infer{};
  /// One cotangent per input; trailing zeros may be left out. A composite without a rule has its
  /// decomposition differentiated.
  std::function<Values(const Backward&)> gradient{};
  /// Makes the op a composite: the same results from simpler ops, for engines without a kernel.
  std::function<Values(const Values&, const Attributes&)> decompose{};
  /// Floating-point operations by the direct method. Only products and convolutions count any.
  std::function<double(const Node&)> flops{};
  /// All operands and the one result have one shape, and each element stands alone.
  bool elementwise = false;
};

const Op& find_op(std::string_view name);
const std::vector<Op>& all_ops();

/// The gradient rule of an op that is constant almost everywhere.
inline Values no_gradient(const Backward&) { return {}; }

/// For type rules: refuses with `expectation` unless `holds`. The graph adds the op and its operands.
void expect(bool holds, std::string_view expectation);

// The families, one file each under ops/.
std::vector<Op> source_ops();
std::vector<Op> elementwise_ops();
std::vector<Op> movement_ops();
std::vector<Op> reduction_ops();
std::vector<Op> product_ops();
std::vector<Op> window_ops();
std::vector<Op> collective_ops();
std::vector<Op> loop_ops();
std::vector<Op> activation_ops();
std::vector<Op> normalization_ops();
std::vector<Op> recurrent_ops();
std::vector<Op> attention_ops();

}  // namespace octavo::ir
