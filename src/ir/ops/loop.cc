#include <algorithm>

#include "base/fail.h"
#include "ir/analysis.h"
#include "ir/autodiff.h"
#include "ir/build.h"
#include "ir/rewrite.h"

namespace octavo::ir {
namespace {

Type step_type(const Type& sequence) { return {sequence.dtype, subvector(sequence.shape, 1)}; }

Types carry_types(const Types& body_inputs, const LoopAttributes& loop) {
  const Graph& body = *loop.body;
  expect(body_inputs == types_of(body.parameters), "operands that match the body's parameters");
  Types types = subvector(body_inputs, loop.constants, loop.carries);
  expect(
      std::ssize(body.results) >= loop.carries && types == subvector(types_of(body.results), 0, loop.carries),
      "a body that returns carries of the types it was given");
  return types;
}

Types scan_type(const Types& operands, const ScanAttributes& scan) {
  const std::int64_t first_sequence = scan.loop.constants + scan.loop.carries;
  expect(first_sequence <= std::ssize(operands), "as many operands as constants and carries");
  Types body_inputs = operands;
  for (std::int64_t i = first_sequence; i < std::ssize(operands); ++i) {
    expect(operands[i].rank() > 0 && operands[i].shape[0] == scan.length, "sequences of one length");
    body_inputs[i] = step_type(operands[i]);
  }
  Types results = carry_types(body_inputs, scan.loop);
  for (const Value output : subvector(scan.loop.body->results, std::ssize(results))) {
    results.push_back({output.dtype(), joined(Shape{scan.length}, output.shape())});
  }
  return results;
}

Types repeat_type(const Types& operands, const LoopAttributes& loop) {
  expect(loop.constants + loop.carries + 1 == std::ssize(operands) &&
             std::ssize(loop.body->results) == loop.carries,
         "constants, carries and a count");
  expect(operands.back() == Type{int32, {}}, "an int32 scalar count");
  return carry_types(subvector(operands, 0, std::ssize(operands) - 1), loop);
}

Types while_type(const Types& operands, const LoopAttributes& loop) {
  expect(
      loop.constants + loop.carries == std::ssize(operands) && std::ssize(loop.body->results) == loop.carries,
      "constants and carries");
  expect(loop.carries > 0 && operands[loop.constants] == Type{boolean, {}},
         "a boolean scalar as the first carry");
  return carry_types(operands, loop);
}

template <class Predicate>
Ints indices_where(std::int64_t first, std::int64_t last, const Predicate& keep) {
  Ints indices = index_range(first, last);
  std::erase_if(indices, [&](std::int64_t i) { return !keep(i); });
  return indices;
}

Values pick(const Values& values, const Ints& indices) {
  Values picked;
  for (const std::int64_t i : indices) picked.push_back(values[i]);
  return picked;
}

/// Each carry as it entered every step. `ir::scan` has arranged for these outputs.
Values carry_histories(const Node& node, std::int64_t carries) {
  return subvector(node.results(), std::ssize(node.types) - carries);
}

/// A scan in the opposite direction, which recomputes each step from its incoming carries. It carries
/// the carries' cotangents and running sums for the constants, and emits the sequences' cotangents.
Values scan_gradient(const Backward& b, const ScanAttributes& forward) {
  const Node& node = b.node;
  const Graph& body = *forward.loop.body;
  const std::int64_t constants = forward.loop.constants, carries = forward.loop.carries;
  const auto is_wanted = [&](std::int64_t i) { return b.wanted[i]; };
  const Ints carried = indices_where(constants, constants + carries,
                                     [&](auto i) { return is_floating(node.inputs[i].dtype()); });
  const Ints summed = indices_where(0, constants, is_wanted);
  const Ints emitted = indices_where(constants + carries, std::ssize(node.inputs), is_wanted);
  const Ints seeded = indices_where(carries, std::ssize(node.types),
                                    [&](auto i) { return static_cast<bool>(b.cotangents[i]); });

  Ints carried_results;
  Values initial;
  for (const std::int64_t i : carried) {
    carried_results.push_back(i - constants);
    initial.push_back(b.cotangent(static_cast<int>(i - constants)));
  }
  for (const std::int64_t i : summed) initial.push_back(full_like(node.inputs[i], 0));

  Graph step;
  const Types body_inputs = types_of(body.parameters);
  const Values fixed = step.add_parameters(subvector(body_inputs, 0, constants));
  const Values running = step.add_parameters(types_of(initial));
  const Values inputs = joined(fixed, step.add_parameters(subvector(body_inputs, constants)));
  const Values seeds = step.add_parameters(types_of(pick(body.results, seeded)));
  const Ints differentiated = joined(carried, summed, emitted);
  const Values sources = pick(inputs, differentiated);
  step.results = vjp(pick(inline_graph(body, step, inputs), joined(carried_results, seeded)),
                     joined(subvector(running, 0, std::ssize(carried)), seeds), sources);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (!step.results[i]) step.results[i] = full_like(sources[i], 0);
    if (i >= carried.size() && i < running.size()) step.results[i] = running[i] + step.results[i];
  }

  const Values sequences = joined(carry_histories(node, carries), subvector(node.inputs, constants + carries),
                                  pick(b.cotangents, seeded));
  const Values results =
      scan(step, subvector(node.inputs, 0, constants), initial, sequences, forward.length, !forward.reverse);
  Values cotangents(node.inputs.size());
  for (std::size_t i = 0; i < results.size(); ++i) cotangents[differentiated[i]] = results[i];
  return cotangents;
}

Values repeat_gradient(const Backward&, const LoopAttributes&) { refuse("repeat has no gradient; use scan"); }

Values while_gradient(const Backward&, const LoopAttributes&) {
  refuse("a while loop has no gradient; give the loop a maximum number of iterations, or use scan");
}

double scan_flops(const Node&, const ScanAttributes& scan) {
  return static_cast<double>(scan.length) * count_flops(*scan.loop.body);
}

double flops_of_one_pass(const Node&, const LoopAttributes& loop) { return count_flops(*loop.body); }

}  // namespace

constinit const OpWith<ScanAttributes> scan_op({.name = "scan",
                                                .operands = {0, Arity::any},
                                                .traits = {Trait::loop},
                                                .infer = scan_type,
                                                .gradient = scan_gradient,
                                                .flops = scan_flops});

constinit const OpWith<LoopAttributes> repeat_op({.name = "repeat",
                                                  .operands = {1, Arity::any},
                                                  .traits = {Trait::loop},
                                                  .infer = repeat_type,
                                                  .gradient = repeat_gradient,
                                                  .flops = flops_of_one_pass});

constinit const OpWith<LoopAttributes> while_op({.name = "while",
                                                 .operands = {1, Arity::any},
                                                 .traits = {Trait::loop},
                                                 .infer = while_type,
                                                 .gradient = while_gradient,
                                                 .flops = flops_of_one_pass});

const LoopAttributes* loop_of(const Node& node) {
  if (const auto* scan = node.as(scan_op)) return &scan->loop;
  return node.has(Trait::loop) ? &node.attributes.get<LoopAttributes>() : nullptr;
}

}  // namespace octavo::ir
