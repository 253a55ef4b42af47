#include "ir/analysis.h"

#include <algorithm>

#include "ir/ops.h"

namespace octavo::ir {
namespace {

std::vector<bool> loop_results_vary(const Node& node, std::vector<bool> input_varies,
                                    const std::function<void(const Graph&)>& on_uneven_loop) {
  const LoopAttributes& loop = *loop_of(node);
  const std::int64_t first_carry = loop.constants;
  while (true) {
    const bool is_uneven =
        (node.is(repeat_op) && input_varies.back()) || (node.is(while_op) && input_varies[first_carry]);
    if (is_uneven) {
      if (on_uneven_loop) on_uneven_loop(*loop.body);
      return std::vector<bool>(node.types.size(), true);
    }
    std::vector<bool> result_varies = varies_by_replica(*loop.body, input_varies, on_uneven_loop);
    bool settled = true;
    for (std::int64_t i = 0; i < loop.carries; ++i) {
      if (result_varies[i] && !input_varies[first_carry + i]) settled = false;
      result_varies[i] = input_varies[first_carry + i] = result_varies[i] || input_varies[first_carry + i];
    }
    if (settled) return result_varies;
  }
}

}  // namespace

std::vector<bool> varies_by_replica(const Graph& graph, const std::vector<bool>& parameter_varies,
                                    const std::function<void(const Graph&)>& on_uneven_loop) {
  ValueMap<bool> varies;
  for (std::size_t i = 0; i < graph.parameters.size(); ++i) varies[graph.parameters[i]] = parameter_varies[i];
  const auto look_up = [&](const Values& values) {
    std::vector<bool> flags;
    for (const Value value : values) flags.push_back(varies.at(value));
    return flags;
  };
  for (const Node& node : graph.nodes()) {
    if (node.is(parameter_op)) continue;
    const bool any = std::ranges::any_of(node.inputs, [&](Value input) { return varies.at(input); });
    const bool agreed = node.has(Trait::replica_uniform);
    std::vector<bool> results(node.types.size(), node.has(Trait::replica_varying) || (any && !agreed));
    if (node.has(Trait::loop)) results = loop_results_vary(node, look_up(node.inputs), on_uneven_loop);
    for (int i = 0; i < std::ssize(results); ++i) varies[node.result(i)] = results[i];
  }
  return look_up(graph.results);
}

bool has_collectives(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) {
    const LoopAttributes* loop = loop_of(node);
    return node.has(Trait::replica_uniform) || (loop != nullptr && has_collectives(*loop->body));
  });
}

double count_flops(const Node& node) { return node.op->flops(node, node.attributes); }

double count_flops(const Graph& graph) {
  double total = 0;
  for (const Node& node : graph.nodes()) total += count_flops(node);
  return total;
}

}  // namespace octavo::ir
