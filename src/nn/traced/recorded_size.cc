#include "nn/traced/recorded_size.h"

#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "nn/structure.h"
#include "nn/traced/recorded_graph.h"

namespace octavo {
namespace {

/// As in Python, a quotient rounds down.
std::int64_t floor_quotient(std::int64_t left, std::int64_t right) {
  if (right == 0) refuse("a size is divided by 0");
  const bool was_rounded_up = left % right != 0 && (left < 0) != (right < 0);
  return left / right - (was_rounded_up ? 1 : 0);
}

std::int64_t size_from(const Config& expression, const Tensors& inputs);

/// From a number, ["axis", input, axis] or [operator, left, right].
std::int64_t unchecked_size(const Config& expression, const Tensors& inputs) {
  if (!expression.is_list()) return expression.as_int();
  const Config::List& parts = expression.as_list();
  if (parts.size() != 3) refuse("{} is not a size", to_string(expression));
  if (parts[0] == "axis") {
    const Tensor& x = inputs[checked_index(parts[1], inputs.size(), "input")];
    return x.shape()[checked_index(parts[2], x.rank(), "axis")];
  }
  const std::int64_t left = size_from(parts[1], inputs);
  const std::int64_t right = size_from(parts[2], inputs);
  if (parts[0] == "add") return left + right;
  if (parts[0] == "subtract") return left - right;
  if (parts[0] == "multiply") return left * right;
  if (parts[0] == "floor_divide") return floor_quotient(left, right);
  if (parts[0] == "mod") return left - right * floor_quotient(left, right);
  refuse("{} is not a size", to_string(expression));
}

std::int64_t size_from(const Config& expression, const Tensors& inputs) {
  constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
  const std::int64_t size = unchecked_size(expression, inputs);
  if (size < -most || size > most) refuse("the size {} does not fit in int32", size);
  return size;
}

}  // namespace

bool has_sizes(const Config& structure) {
  return std::ranges::any_of(leaves_of(structure), [](const Config* leaf) {
    return (*leaf)["class_name"] == "__size__" ||
           ((*leaf)["class_name"] == "__slice__" && has_sizes((*leaf)["config"]));
  });
}

Config with_sizes(const Config& structure, const Tensors& inputs) {
  return with_leaves(structure, [&](const Config& leaf) -> Config {
    if (leaf["class_name"] == "__size__") return size_from(leaf["config"], inputs);
    if (leaf["class_name"] != "__slice__") return leaf;
    Config slice = leaf;
    slice.set("config", with_sizes(leaf["config"], inputs));
    return slice;
  });
}

}  // namespace octavo
