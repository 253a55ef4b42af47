#include "nn/traced/node_kinds.h"

#include <algorithm>
#include <limits>
#include <map>

#include "base/fail.h"
#include "ir/build.h"
#include "nn/added_losses.h"
#include "nn/layer_call.h"
#include "nn/operations/arguments.h"
#include "nn/operations/operation.h"
#include "nn/structure.h"
#include "nn/traced/recorded_size.h"
#include "nn/traced/replay.h"
#include "octavo/ops.h"
#include "octavo/random.h"
#include "octavo/replica.h"

namespace octavo {
namespace {

void require_inputs(const NodeContext& context, std::size_t count) {
  if (context.is_batch.size() < count) refuse("the node lacks an input");
}

using TensorComputation = std::function<Tensors(const Tensors& inputs, bool is_split)>;

/// Nothing if there is no batch among the inputs, or one of them or of the results cannot be split.
std::optional<HeldValues> compute_split(const RecordedNode& node, Replay& replay,
                                        const TensorComputation& compute) {
  Tensors inputs, results;
  Tensor batch;
  for (const std::size_t input : node.inputs) {
    const auto [tensor, is_split] = replay.split_if_possible(input);
    if (is_split != replay.is_batch(input)) return std::nullopt;
    if (is_split && !batch.defined()) batch = tensor;
    inputs.push_back(tensor);
  }
  if (!batch.defined()) return std::nullopt;
  Replay::with_rows_of(batch, [&] { results = compute(inputs, true); });
  HeldValues held;
  const std::int64_t rows = Trace::current()->rows.value().capacity;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const bool is_split = i < node.results.size() && replay.is_batch(node.results[i]);
    if (is_split && results[i].dim(0) % rows != 0)
      return std::nullopt;  // at this length, an entry spans rows
    held.push_back({results[i], is_split});
  }
  return held;
}

HeldValues compute_whole(const RecordedNode& node, Replay& replay, const TensorComputation& compute) {
  Tensors inputs;
  for (const std::size_t input : node.inputs) inputs.push_back(replay.whole(input));
  const AsOneReplica alone(*Trace::current());
  HeldValues held;
  for (const Tensor& result : compute(inputs, false)) held.push_back({result});
  return held;
}

/// The recording marks a node as whole where its shapes show that it mixes rows. An operation that does so
/// all the same, such as a flip, refuses a split batch.
NodeComputation split_or_whole(const NodeContext& context, const TensorComputation& compute,
                               bool may_refuse_split = false) {
  return [=, is_whole = context.node["whole"] == true](const RecordedNode& node, Replay& replay) {
    try {
      if (auto results = is_whole ? std::nullopt : compute_split(node, replay, compute)) return *results;
    } catch (const InvalidInput&) {
      if (!may_refuse_split) throw;
    }
    return compute_whole(node, replay, compute);
  };
}

/// The node's arguments, with each symbol checked, and marked if it is whole.
Config checked_arguments(const NodeContext& context) {
  return with_leaves(context.node["arguments"], [&](const Config& leaf) {
    if (!symbol_index(leaf)) return leaf;
    Config symbol = leaf;
    symbol.set("whole", !context.is_batch[checked_index(leaf["config"], context.is_batch.size(), "input")]);
    return symbol;
  });
}

NodeComputation operation_node(const NodeContext& context) {
  const Operation& operation = find_operation(context.node["class_name"].as_string());
  const Config options = make_operation(operation, context.node["options"]).get_config();
  const Config checked = checked_arguments(context);
  // A batch may be among the inputs only for one of its sizes.
  const bool has_batch = std::ranges::any_of(
      leaves_of(checked), [](const Config* leaf) { return symbol_index(*leaf) && (*leaf)["whole"] != true; });
  const auto compute = [&operation, options, arguments = arguments_in_order(operation, checked), has_batch](
                           const Tensors& inputs, bool is_split) {
    const Config sized_options = with_sizes(options, inputs);
    OperationCall call(sized_options, with_sizes(arguments, inputs).as_list(), inputs);
    call.has_batch = has_batch && is_split;
    return operation.compute(call);
  };
  return split_or_whole(context, compute, /*may_refuse_split=*/true);
}

const Variable& weight_in(const Config& given, const NodeContext& context) {
  return context.parts.weights[checked_index(given["weight"], context.parts.weights.size(), "weight")];
}

using LentWeights = std::vector<std::pair<Variable, std::size_t>>;  // each with the input that it takes

/// As in a StatelessScope, the variables stay as they are. The values that the call left follow its outputs.
Tensors with_lent_weights(const LentWeights& lent, const Tensors& inputs,
                          const std::function<Tensors()>& call) {
  Trace& trace = *Trace::current();
  std::vector<ir::Values> own;
  for (const auto& [variable, input] : lent) {
    if (type_of(inputs[input]) != ir::Type{variable.dtype(), variable.shape()})
      refuse("'{}' cannot take a value of {}", variable.name(), to_string(type_of(inputs[input])));
    own.push_back(trace.exchange(variable, {trace.value_of(inputs[input])}));
  }
  const Tensors outputs = call();
  Tensors left(lent.size());
  for (std::size_t i = lent.size(); i-- > 0;)
    left[i] = trace.wrap(trace.exchange(lent[i].first, own[i]).back());
  return joined(outputs, left);
}

NodeComputation layer_node(const NodeContext& context) {
  const std::vector<Layer>& layers = context.parts.layers;
  const Layer& layer = layers[checked_index(context.node["layer"], layers.size(), "layer")];
  const detail::LayerCall call{layer, {}, {}, {}, checked_arguments(context)};
  check_arguments(layer.definition().signature(), call.arguments);
  std::map<std::size_t, std::size_t> masks;  // by the input that carries it
  for (const Config& pair : context.node["masks"].as_list()) {
    masks.emplace(checked_index(pair["value"], context.is_batch.size(), "input"),
                  checked_index(pair["mask"], context.is_batch.size(), "input"));
  }
  LentWeights lent;
  if (!context.node["lent"].is_null()) {
    for (const Config& pair : context.node["lent"].as_list())
      lent.emplace_back(weight_in(pair, context),
                        checked_index(pair["value"], context.is_batch.size(), "input"));
  }
  return split_or_whole(
      context, [call, masks, lent, training = context.node["training"].as_bool()](Tensors inputs, bool) {
        for (const auto& [value, mask] : masks) inputs[value] = with_mask(inputs[value], inputs[mask]);
        return with_lent_weights(lent, inputs, [&] { return call.run(inputs, training); });
      });
}

NodeComputation constant_node(const NodeContext& context) {
  return [value = constant_from(context.node["value"])](const RecordedNode&, Replay&) {
    return HeldValues{{value}};
  };
}

NodeComputation read_node(const NodeContext& context) {
  return [weight = weight_in(context.node, context)](const RecordedNode&, Replay&) {
    return HeldValues{{weight.value()}};
  };
}

/// An equal value that has a gradient of its own.
NodeComputation copy_node(const NodeContext& context) {
  require_inputs(context, 1);
  return split_or_whole(context, [](const Tensors& inputs, bool) {
    return Tensors{lift([](ir::Value x) { return ir::apply(ir::identity_op, {x}); }, inputs[0])};
  });
}

NodeComputation assign_node(const NodeContext& context) {
  require_inputs(context, 1);
  return [weight = weight_in(context.node, context)](const RecordedNode& node, Replay& replay) {
    weight.assign(replay.whole(node.inputs[0]));
    return HeldValues();
  };
}

NodeComputation add_loss_node(const NodeContext& context) {
  require_inputs(context, 1);
  return [](const RecordedNode& node, Replay& replay) {
    // The replicas' shares are summed.
    CallScope::add_loss(sum(cast(replay.whole(node.inputs[0]), float32)) / replica_count());
    return HeldValues();
  };
}

NodeComputation row_count_node(const NodeContext& context) {
  require_inputs(context, 1);
  return split_or_whole(context,
                        [](const Tensors& inputs, bool) { return Tensors{global_row_count(inputs[0])}; });
}

NodeComputation size_node(const NodeContext& context) {
  return split_or_whole(context, [size = context.node["size"]](const Tensors& inputs, bool) {
    return Tensors{full({}, with_sizes(size, inputs).as_double(), int32)};
  });
}

/// The greatest of each column over the real rows of all replicas.
Tensor greatest_row(const Tensor& rows) {
  Shape column(rows.rank(), 1);
  column[0] = rows.dim(0);
  const Tensor real = where(reshape(row_mask(rows), column), rows, -std::numeric_limits<double>::infinity());
  return max(all_gather(max(real, {0}, true)), {0}, true);
}

/// Over the first axis, which stays with size 1.
NodeComputation reduce_rows_node(const NodeContext& context) {
  require_inputs(context, 1);
  const Config& how = context.node["reduction"];
  if (!context.is_batch[0] || (how != "sum" && how != "max"))
    refuse("the reduction {} is not supported", to_string(how));
  return split_or_whole(context, [sums = how == "sum"](const Tensors& inputs, bool) {
    const Tensor& rows = inputs[0];
    if (sums) return Tensors{all_reduce(sum(zero_padding_rows(cast(rows, float32)), {0}, true))};
    return Tensors{greatest_row(cast(rows, float32))};
  });
}

Shape shape_in(const Config& recorded, const Tensors& inputs) {
  return checked_shape(with_sizes(recorded, inputs), "shape");
}

NodeComputation reshape_node(const NodeContext& context) {
  require_inputs(context, 1);
  return split_or_whole(
      context,
      [recorded = context.node["shape"]](const Tensors& inputs, bool) {
        Shape shape;
        from_config(with_sizes(recorded, inputs), shape);
        return Tensors{reshape(inputs[0], shape)};
      },
      /*may_refuse_split=*/true);
}

NodeComputation broadcast_node(const NodeContext& context) {
  require_inputs(context, 1);
  return split_or_whole(context, [shape = context.node["shape"]](const Tensors& inputs, bool) {
    return Tensors{broadcast_to(inputs[0], shape_in(shape, inputs))};
  });
}

template <Tensor (*draw)(const Shape&, const RandomOptions&)>
NodeComputation random_node(const NodeContext& context) {
  return split_or_whole(
      context, [shape = context.node["shape"], is_batch = context.gives_batch](const Tensors& inputs, bool) {
        return Tensors{draw(shape_in(shape, inputs), {.per_replica = is_batch})};
      });
}

}  // namespace

NodeComputation computation_of(const NodeContext& context) {
  static const std::map<std::string, NodeComputation (*)(const NodeContext&)> kinds{
      {"operation", operation_node},
      {"layer", layer_node},
      {"constant", constant_node},
      {"read", read_node},
      {"copy", copy_node},
      {"scan", scan_node},
      {"while", while_node},
      {"gradients", gradients_node},
      {"assign", assign_node},
      {"add_loss", add_loss_node},
      {"row_count", row_count_node},
      {"size", size_node},
      {"reduce_rows", reduce_rows_node},
      {"reshape", reshape_node},
      {"broadcast", broadcast_node},
      {"uniform", random_node<random_uniform>},
      {"normal", random_node<random_normal>}};
  const auto found = kinds.find(context.node["kind"].as_string());
  if (found == kinds.end()) refuse("the kind of node {} is unknown", to_string(context.node["kind"]));
  return found->second(context);
}

}  // namespace octavo
