// What a gradient tape asks for. The inputs are the target and the tensors among the sources, and the results
// are the gradients of those and then of the variables.

#include "base/fail.h"
#include "nn/layers/common.h"
#include "nn/traced/node_kinds.h"
#include "nn/traced/replay.h"
#include "octavo/ops.h"
#include "octavo/replica.h"
#include "tensor/gradients.h"

namespace octavo {
namespace {

/// The gradients of collectives add up the objectives of all replicas.
Tensor own_share(const HeldValue& target) {
  if (!target.is_split) return sum(target.tensor) / replica_count();
  Tensor share;
  Replay::with_rows_of(target.tensor, [&] { share = sum(zero_padding_rows(target.tensor)); });
  return share;
}

/// Their gradient is 0, where a norm has no derivative, and a penalty on that norm would give NaN.
Tensor with_ones_as_padding(const Tensor& gradient) {
  Tensor filled;
  Replay::with_rows_of(gradient,
                       [&] { filled = where(with_rank(row_mask(gradient), gradient.rank()), gradient, 1); });
  return filled;
}

}  // namespace

NodeComputation gradients_node(const NodeContext& context) {
  if (context.is_batch.empty()) refuse("the node lacks an input");
  Variables variables;
  for (const Config& index : context.node["weights"].as_list())
    variables.push_back(context.parts.weights[checked_index(index, context.parts.weights.size(), "weight")]);
  return [variables, spans = context.node["spans"]](const RecordedNode& node, Replay& replay) {
    Trace& trace = *Trace::current();
    std::vector<ir::Values> sources;
    HeldValues results;
    for (const std::size_t source : subvector(node.inputs, 1))
      sources.push_back({trace.value_of(results.emplace_back(replay.held(source)).tensor)});
    for (const Variable& variable : variables) sources.push_back(trace.history(variable));
    results.resize(sources.size());
    const Tensors own =
        group_gradients(trace, own_share(replay.held(node.inputs[0])), sources, replay.nodes_within(spans));

    Tensors shares;
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (!results[i].is_split) shares.push_back(own[i]);
    }
    const Tensors totals = shares.empty() ? shares : all_reduce(shares);
    for (std::size_t i = 0, next = 0; i < own.size(); ++i)
      results[i].tensor = results[i].is_split ? with_ones_as_padding(own[i]) : totals[next++];
    return results;
  };
}

}  // namespace octavo
