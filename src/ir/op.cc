#include "ir/op.h"

#include <unordered_map>

#include "base/fail.h"
#include "ir/build.h"

namespace octavo::ir {

Value Backward::cotangent(int index) const {
  return cotangents[index] ? cotangents[index] : full_like(node.result(index), 0);
}

const std::vector<Op>& all_ops() {
  static const std::vector<Op> ops = joined(
      source_ops(), elementwise_ops(), movement_ops(), reduction_ops(), product_ops(), window_ops(),
      collective_ops(), loop_ops(), activation_ops(), normalization_ops(), recurrent_ops(), attention_ops());
  return ops;
}

const Op& find_op(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Op*> index;
    for (const Op& op : all_ops()) index.emplace(op.name, &op);
    return index;
  }();
  const auto found = by_name.find(name);
  if (found == by_name.end()) fail("there is no op named '{}'", name);
  return *found->second;
}

void expect(bool holds, std::string_view expectation) {
  if (!holds) refuse("expected {}", expectation);
}

}  // namespace octavo::ir
