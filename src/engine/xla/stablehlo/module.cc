#include "engine/xla/stablehlo/module.h"

#include "base/fail.h"
#include "base/text.h"
#include "engine/xla/gpu/kernel.h"
#include "engine/xla/gpu/passes.h"
#include "engine/xla/stablehlo/extrema.h"
#include "engine/xla/stablehlo/lowering.h"
#include "ir/ops.h"
#include "ir/passes/expand.h"
#include "ir/passes/pools.h"
#include "ir/passes/positions.h"
#include "ir/passes/simplify.h"
#include "ir/rewrite.h"

namespace octavo::xla {
namespace {

const Lowering* find_lowering(const ir::Node& node) {
  static const Lowerings lowerings = [] {
    Lowerings all = arithmetic_lowerings();
    all.merge(movement_lowerings());
    all.merge(conv_lowerings());
    all.merge(control_lowerings());
    all.merge(custom_call_lowerings());
    return all;
  }();

  const auto found = lowerings.find(node.op);
  return found == lowerings.end() ? nullptr : &found->second;
}

/// The node's name in profiles and compiler messages.
std::string location_of(const ir::Node& node) {
  const auto* kernel = node.as(cuda_kernel_op);
  const std::string name = kernel != nullptr ? kernel->function : std::string(node.op->name);
  return node.scope.empty() ? name : node.scope + "/" + name;
}

std::string parameters_text(const Terms& parameters, const std::vector<engine::Alias>& aliases) {
  std::vector<std::string> texts;
  for (const Term& parameter : parameters) texts.push_back(parameter.name + ": " + type_text(parameter.type));
  for (const engine::Alias alias : aliases) {
    texts.at(alias.parameter) += fmt::format(" {{tf.aliasing_output = {} : i32}}", alias.result);
  }
  return join(texts);
}

}  // namespace

ir::Body prepare(const ir::Graph& graph, const Backend& backend) {
  ir::Body prepared = ir::everywhere(*ir::simplify(graph), ir::shrink_around_pools);
  if (backend.gpu) prepared = prepare_for_gpu(*prepared, *backend.gpu);
  prepared = ir::expand(*ir::everywhere(*prepared, ir::without_pool_choices),
                        [](const ir::Node& node) { return find_lowering(node) != nullptr; });
  if (!backend.gpu) prepared = ir::everywhere(*prepared, ir::shape_positions);
  return ir::everywhere(*prepared, anchor_extrema);
}

Terms lower_graph(Writer& out, const ir::Graph& graph, const Terms& arguments) {
  std::vector<Terms> results(graph.nodes().size());
  const auto terms_of = [&](const ir::Values& values) {
    Terms terms;
    for (const ir::Value value : values) terms.push_back(results[value.node->id][value.index]);
    return terms;
  };
  for (std::size_t i = 0; i < arguments.size(); ++i) results[graph.parameters[i].node->id] = {arguments[i]};
  for (const ir::Node& node : graph.nodes()) {
    if (node.is(ir::parameter_op)) continue;
    const Lowering* lowering = find_lowering(node);
    if (lowering == nullptr) fail("the XLA engine has no lowering for {}", node.op->name);
    out.set_location(location_of(node));
    results[node.id] = (*lowering)(out, node, terms_of(node.inputs));
  }
  return terms_of(graph.results);
}

std::string to_stablehlo(const ir::Graph& prepared, const engine::CompileOptions& options,
                         const Backend& backend) {
  Writer out(backend, static_cast<int>(options.devices.size()), options.precision);
  const Terms parameters = out.declare(ir::types_of(prepared.parameters));
  const Terms results = lower_graph(out, prepared, parameters);
  out.set_location("results");
  out.op("func.return", results, {});
  return fmt::format(
      "module @octavo attributes {{mhlo.num_partitions = 1 : i32, mhlo.num_replicas = {} : i32}} {{\n"
      "  func.func public @main({}) -> ({}) {{\n{}  }}\n}}\n",
      out.replicas(), parameters_text(parameters, options.aliases), types_text(types_of(results)),
      out.text());
}

}  // namespace octavo::xla
