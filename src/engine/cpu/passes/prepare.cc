#include "engine/cpu/passes/prepare.h"

#include <algorithm>

#include "base/notice.h"
#include "engine/cpu/kernel.h"
#include "engine/cpu/kernels/matmul/arithmetic.h"
#include "engine/cpu/passes/ceilings.h"
#include "engine/cpu/passes/constants.h"
#include "ir/analysis.h"
#include "ir/build.h"
#include "ir/passes/expand.h"
#include "ir/passes/simplify.h"
#include "ir/rewrite.h"

namespace octavo::cpu {
namespace {

DType widened(DType dtype) { return is_floating(dtype) ? float32 : dtype; }

ir::Body widen_body(const ir::Body& body, MatmulPrecision precision);

/// For a node that multiplies matrices or convolves.
Arithmetic choose_arithmetic(DType dtype, MatmulPrecision precision) {
  const bool is_highest = precision == MatmulPrecision::highest;
  if (dtype == bfloat16 && !is_highest && has_bfloat16_products()) {
    notice("the built-in CPU engine multiplies matrices in bfloat16, and computes all else in float32");
    return Arithmetic::bfloat16;
  }
  if (dtype != widened(dtype))
    notice("the built-in CPU engine computes " + to_string(dtype) + " operations in float32");
  return is_highest ? Arithmetic::direct : Arithmetic::fast;
}

/// Copies a graph with float32 in place of the 16-bit floats.
ir::Values inline_widened(const ir::Graph& source, ir::Graph& target, const ir::Values& arguments,
                          MatmulPrecision precision) {
  const auto in_body = [&](const ir::Body& body) { return widen_body(body, precision); };
  return inline_graph(source, target, arguments, [&](const ir::Node& node, ir::Rewriter& to) -> ir::Values {
    if (!node.has(ir::Trait::loop) && count_flops(node) > 0)
      target.scope = with_arithmetic(target.scope, choose_arithmetic(node.types.at(0).dtype, precision));
    if (const auto* conversion = node.as(ir::convert_op))
      return {convert(to[node.inputs[0]], widened(conversion->dtype))};
    const ir::Attributes attributes = node.attributes.with_each<DType>(widened).with_each<ir::Body>(in_body);
    return to.graph().add(*node.op, to[node.inputs], attributes);
  });
}

ir::Body widen_body(const ir::Body& body, MatmulPrecision precision) {
  const auto wide = std::make_shared<ir::Graph>();
  for (const ir::Value parameter : body->parameters)
    wide->add_parameter({widened(parameter.dtype()), parameter.shape()});
  wide->results = inline_widened(*body, *wide, wide->parameters, precision);
  return wide;
}

/// 16-bit floats remain only in the parameters and results.
ir::Body widen(const ir::Graph& graph, MatmulPrecision precision) {
  const auto wide = std::make_shared<ir::Graph>();
  ir::Values arguments = wide->add_parameters(types_of(graph.parameters));
  for (ir::Value& argument : arguments) argument = convert(argument, widened(argument.dtype()));
  wide->results = inline_widened(graph, *wide, arguments, precision);
  for (std::size_t i = 0; i < graph.results.size(); ++i) {
    wide->results[i] = convert(wide->results[i], graph.results[i].dtype());
  }
  return wide;
}

}  // namespace

ir::Body prepare(const ir::Graph& graph, const std::vector<bool>& is_constant_parameter,
                 MatmulPrecision precision) {
  ir::Body prepared = ir::simplify(*widen(*ir::simplify(graph), precision));
  if (!is_constant_parameter.empty())
    prepared = ir::simplify(
        *ir::everywhere(*mark_constants(*prepared, is_constant_parameter), fold_constant_scales));

  for (const auto& fuse :
       {expose_ceilings, sum_by_image, fuse_crossentropies, fuse_recurrences, fuse_convs, fuse_matmuls}) {
    prepared = ir::simplify(*ir::everywhere(*prepared, fuse));
  }
  prepared = ir::expand(
      *prepared, [](const ir::Node& node) { return node.is(ir::hash_op) || find_kernel(node) != nullptr; });

  if (!is_constant_parameter.empty()) prepared = ir::everywhere(*prepared, pack_constants);

  for (const auto& pass : {split_table_updates, hasten_results, chain_blocks})
    prepared = ir::everywhere(*prepared, pass);
  return prepared;
}

}  // namespace octavo::cpu
