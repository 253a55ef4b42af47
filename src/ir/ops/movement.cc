// Ops that rearrange elements without computing on them.

#include <algorithm>

#include "base/numbers.h"
#include "ir/build.h"
#include "ir/op.h"

namespace octavo::ir {
namespace {

Op broadcast_op() {
  const auto infer = [](const Types& x, const Attributes& attributes) -> Types {
    const Ints &shape = attributes.ints("shape"), &axes = attributes.ints("axes");
    const std::string expectation = "a shape that broadcasts to " + octavo::to_string(shape);
    expect(std::ssize(axes) == x[0].rank() && std::ranges::is_sorted(axes), expectation);
    for (std::size_t i = 0; i < axes.size(); ++i) {
      expect(axes[i] >= 0 && (x[0].shape[i] == 1 || x[0].shape[i] == shape.at(axes[i])), expectation);
    }
    return {{x[0].dtype, shape}};
  };
  const auto gradient = [](const Backward& b) -> Values {
    const Ints& axes = b.attributes().ints("axes");
    Ints kept;
    for (std::int64_t i = 0; i < std::ssize(axes); ++i) {
      if (b.input().dim(i) == b.output().dim(axes[i])) kept.push_back(axes[i]);
    }
    return {reshape(sum(b.cotangent(), other_axes(b.output().rank(), kept)), b.input().shape())};
  };
  return {.name = "broadcast", .infer = infer, .gradient = gradient};
}

Op reshape_op() {
  const auto infer = [](const Types& x, const Attributes& attributes) -> Types {
    const Shape& shape = attributes.ints("shape");
    expect(element_count(shape) == x[0].size(), "as many elements as " + octavo::to_string(shape));
    return {{x[0].dtype, shape}};
  };
  const auto gradient = [](const Backward& b) -> Values {
    return {reshape(b.cotangent(), b.input().shape())};
  };
  return {.name = "reshape", .infer = infer, .gradient = gradient};
}

Op transpose_op() {
  const auto infer = [](const Types& x, const Attributes& attributes) -> Types {
    const Ints& permutation = attributes.ints("permutation");
    expect(std::ranges::is_permutation(permutation, range(0, x[0].rank())), "each axis exactly once");
    Shape shape;
    for (const std::int64_t axis : permutation) shape.push_back(x[0].shape[axis]);
    return {{x[0].dtype, shape}};
  };
  const auto gradient = [](const Backward& b) -> Values {
    const Ints& permutation = b.attributes().ints("permutation");
    Ints inverse(permutation.size());
    for (std::int64_t i = 0; i < std::ssize(permutation); ++i) inverse[permutation[i]] = i;
    return {transpose(b.cotangent(), inverse)};
  };
  return {.name = "transpose", .infer = infer, .gradient = gradient};
}

Op reverse_op() {
  const auto infer = [](const Types& x, const Attributes& attributes) {
    for (const std::int64_t axis : attributes.ints("axes")) resolve_axis(axis, x[0].rank());
    return x;
  };
  const auto gradient = [](const Backward& b) -> Values {
    return {apply("reverse", {b.cotangent()}, b.attributes())};
  };
  return {.name = "reverse", .infer = infer, .gradient = gradient};
}

Op slice_op() {
  const auto infer = [](const Types& x, const Attributes& attributes) -> Types {
    const Ints &start = attributes.ints("start"), &stop = attributes.ints("stop"),
               &step = attributes.ints("step");
    Shape shape = x[0].shape;
    expect(start.size() == shape.size() && stop.size() == shape.size() && step.size() == shape.size(),
           "bounds for each axis");
    for (std::size_t i = 0; i < shape.size(); ++i) {
      expect(0 <= start[i] && start[i] <= stop[i] && stop[i] <= shape[i] && step[i] > 0,
             "bounds inside the tensor, not " + std::to_string(start[i]) + ":" + std::to_string(stop[i]));
      shape[i] = divide_up(stop[i] - start[i], step[i]);
    }
    return {{x[0].dtype, shape}};
  };
  const auto gradient = [](const Backward& b) -> Values {
    const Ints &start = b.attributes().ints("start"), &step = b.attributes().ints("step");
    Ints high = b.input().shape();
    for (std::int64_t i = 0; i < std::ssize(high); ++i)
      high[i] -= start[i] + spread(b.output().dim(i), step[i]);
    return {apply("pad", {b.cotangent()}, {{"low", start}, {"high", high}, {"step", step}})};
  };
  return {.name = "slice", .infer = infer, .gradient = gradient};
}

/// Zeros before and after each axis, and `step - 1` of them between neighbours.
Op pad_op() {
  const auto infer = [](const Types& x, const Attributes& attributes) -> Types {
    const Ints &low = attributes.ints("low"), &high = attributes.ints("high"),
               &step = attributes.ints("step");
    Shape shape = x[0].shape;
    expect(low.size() == shape.size() && high.size() == shape.size() && step.size() == shape.size(),
           "padding for each axis");
    for (std::size_t i = 0; i < shape.size(); ++i) {
      expect(low[i] >= 0 && high[i] >= 0 && step[i] > 0, "padding that is not negative");
      shape[i] = low[i] + spread(shape[i], step[i]) + high[i];
    }
    return {{x[0].dtype, shape}};
  };
  const auto gradient = [](const Backward& b) -> Values {
    Ints stop = b.output().shape();
    for (std::size_t i = 0; i < stop.size(); ++i) stop[i] -= b.attributes().ints("high")[i];
    return {slice(b.cotangent(), b.attributes().ints("low"), stop, b.attributes().ints("step"))};
  };
  return {.name = "pad", .infer = infer, .gradient = gradient};
}

Op concatenate_op() {
  const auto infer = [](const Types& parts, const Attributes& attributes) -> Types {
    const std::int64_t axis = resolve_axis(attributes.integer("axis"), parts[0].rank());
    Type result = parts[0];
    for (Type other : part(parts, 1)) {
      expect(other.rank() == result.rank(), "parts of one rank");
      other.shape[axis] = result.shape[axis] += other.shape[axis];
      expect(other == result, "parts that differ only along the axis");
    }
    return {result};
  };
  const auto gradient = [](const Backward& b) {
    const std::int64_t axis = b.attributes().integer("axis");
    Values parts;
    std::int64_t start = 0;
    for (const Value input : b.node.inputs) {
      parts.push_back(slice_axis(b.cotangent(), axis, start, start + input.dim(axis)));
      start += input.dim(axis);
    }
    return parts;
  };
  return {.name = "concatenate", .infer = infer, .gradient = gradient};
}

/// (table, indices) gives the table's rows. An index out of range is clamped.
Op gather_op() {
  const auto infer = [](const Types& x, const Attributes&) -> Types {
    expect(x[0].rank() > 0 && x[0].shape[0] > 0 && x[1].dtype == int32,
           "a table with rows, and int32 indices");
    return {{x[0].dtype, joined(x[1].shape, part(x[0].shape, 1))}};
  };
  const auto gradient = [](const Backward& b) -> Values {
    return {apply("scatter_add", {b.cotangent(), b.input(1)}, {{"rows", b.input().dim(0)}})};
  };
  return {.name = "gather", .infer = infer, .gradient = gradient};
}

/// (updates, indices) gives a table of `rows` sums. An index out of range is dropped.
Op scatter_add_op() {
  const auto infer = [](const Types& x, const Attributes& attributes) -> Types {
    expect(is_floating(x[0].dtype) && x[1].dtype == int32 && x[0].rank() >= x[1].rank() &&
               part(x[0].shape, 0, x[1].rank()) == x[1].shape,
           "a floating-point row for each int32 index");
    return {{x[0].dtype, joined(Shape{attributes.integer("rows")}, part(x[0].shape, x[1].rank()))}};
  };
  const auto gradient = [](const Backward& b) -> Values {
    return {apply("gather", {b.cotangent(), b.input(1)})};
  };
  return {.name = "scatter_add", .infer = infer, .gradient = gradient};
}

/// (table, indices, rows) gives the table with those rows replaced. An index out of range is dropped, and
/// any one of a repeated index's rows wins.
Op scatter_op() {
  const auto infer = [](const Types& x, const Attributes&) -> Types {
    expect(x[0].rank() > 0 && x[1].rank() == 1 && x[1].dtype == int32 &&
               x[2] == Type{x[0].dtype, joined(x[1].shape, part(x[0].shape, 1))},
           "a table, a vector of int32 indices and a row for each");
    return {x[0]};
  };
  return {.name = "scatter", .infer = infer};
}

}  // namespace

std::vector<Op> movement_ops() {
  return {broadcast_op(), reshape_op(),     transpose_op(), reverse_op(),     slice_op(),
          pad_op(),       concatenate_op(), gather_op(),    scatter_add_op(), scatter_op()};
}

}  // namespace octavo::ir
