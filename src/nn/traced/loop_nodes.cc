// Recorded loops. A node's inputs are the first carries, and then any sequences and what its length needs.

#include "base/fail.h"
#include "nn/operations/operation.h"
#include "nn/traced/node_kinds.h"
#include "nn/traced/recorded_size.h"
#include "nn/traced/replay.h"
#include "octavo/function.h"
#include "octavo/ops.h"
#include "tensor/ops/along_axis.h"

namespace octavo {
namespace {

Tensors tensors_of(const HeldValues& values) {
  Tensors tensors;
  for (const HeldValue& value : values) tensors.push_back(value.tensor);
  return tensors;
}

HeldValues in_forms_of(HeldValues like, const Tensors& tensors) {
  for (std::size_t i = 0; i < like.size(); ++i) like[i].tensor = tensors[i];
  return like;
}

HeldValues first_carries(const RecordedNode& node, const Replay& replay, std::size_t count) {
  HeldValues carries;
  for (std::size_t i = 0; i < count; ++i) carries.push_back(replay.split_if_possible(node.inputs[i]));
  return carries;
}

/// A carry keeps its form from step to step.
Tensors next_carries(const RecordedBlock& body, const Replay& replay, const HeldValues& first) {
  if (body.outputs.size() < first.size()) refuse("the loop's body lacks an output");
  Tensors carries;
  for (std::size_t i = 0; i < first.size(); ++i)
    carries.push_back(replay.in_form(body.outputs[i], first[i].is_split));
  return carries;
}

void require_blocks(const NodeContext& context, std::size_t count) {
  if (context.node["blocks"].as_list().size() != count) refuse("the loop needs {} block(s)", count);
}

}  // namespace

/// Along the second axis, as in a recurrent layer, batches stay split.
NodeComputation scan_node(const NodeContext& context) {
  require_blocks(context, 1);
  const Config& given = context.node;
  const std::size_t inputs = context.is_batch.size();
  const std::size_t carry_count = checked_index(given["carries"], inputs + 1, "count of carries");
  const std::size_t end =
      carry_count + checked_index(given["sequences"], inputs - carry_count + 1, "count of sequences");
  const auto axis = static_cast<std::int64_t>(checked_index(given["axis"], 2, "axis"));
  return [=, length = given["length"], reverse = given["reverse"].as_bool()](const RecordedNode& node,
                                                                             Replay& replay) {
    const auto along_axis = [&](std::size_t value) {
      return axis == 1 ? replay.split_if_possible(value) : HeldValue{replay.whole(value)};
    };
    const HeldValues first = first_carries(node, replay, carry_count);
    HeldValues sequences, outputs;
    for (std::size_t i = carry_count; i < end; ++i) {
      HeldValue& sequence = sequences.emplace_back(along_axis(node.inputs[i]));
      sequence.tensor = move_axis(sequence.tensor, axis, 0);
    }
    ScanOptions options{.reverse = reverse};
    if (sequences.empty()) {
      Tensors sized;
      for (const std::size_t input : node.inputs)
        sized.push_back(length.is_int() ? Tensor() : replay.whole(input));
      options.length = checked_count(with_sizes(length, sized).as_int(), "the loop's length");
    }
    const RecordedBlock& body = node.blocks[0];
    const auto step = [&](const Tensors& carries, const Tensors& slices) {
      replay.run(body, joined(in_forms_of(first, carries), in_forms_of(sequences, slices)));
      for (std::size_t i = carry_count; i < body.outputs.size(); ++i)
        outputs.push_back(along_axis(body.outputs[i]));
      return ScanResult{next_carries(body, replay, first), tensors_of(outputs)};
    };
    ScanResult result = scan(step, tensors_of(first), tensors_of(sequences), options);
    for (Tensor& output : result.outputs) output = move_axis(output, 0, axis);
    return joined(in_forms_of(first, result.carries), in_forms_of(outputs, result.outputs));
  };
}

/// Its blocks are the condition and the body.
NodeComputation while_node(const NodeContext& context) {
  require_blocks(context, 2);
  return [](const RecordedNode& node, Replay& replay) {
    const HeldValues first = first_carries(node, replay, node.inputs.size());
    const auto condition = [&](const Tensors& carries) {
      replay.run(node.blocks[0], in_forms_of(first, carries));
      if (node.blocks[0].outputs.size() != 1) refuse("the loop's condition must give one value");
      return replay.whole(node.blocks[0].outputs[0]);
    };
    const auto body = [&](const Tensors& carries) {
      replay.run(node.blocks[1], in_forms_of(first, carries));
      return next_carries(node.blocks[1], replay, first);
    };
    return in_forms_of(first, while_loop(condition, body, tensors_of(first)));
  };
}

}  // namespace octavo
