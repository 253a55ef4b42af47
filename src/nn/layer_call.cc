#include "nn/layer_call.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/notice.h"
#include "nn/host/strings.h"
#include "nn/network.h"
#include "nn/structure.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

using List = Config::List;
using Object = Config::Object;
using Leaves = std::vector<const Config*>;

/// A call's arguments by their meaning. A leaf is a symbol, a constant or null.
struct Arguments {
  Arguments(const CallSignature& signature, const Config& arguments) {
    const std::vector<std::string> names = joined(signature.inputs, signature.others);
    const List& positional = arguments["args"].as_list();
    if (positional.size() > names.size())
      refuse("it is given {} arguments, and takes {}", positional.size(), names.size());
    std::map<std::string, const Config*> given = sorted_items(arguments["kwargs"]);
    for (std::size_t i = 0; i < positional.size(); ++i) given[names[i]] = &positional[i];
    // Keras overrides a recorded `training` in fit, evaluate and predict.
    std::erase_if(given, [](const auto& item) { return item.second->is_null() || item.first == "training"; });
    const auto take = [&](const std::string& name) {
      const auto found = std::ranges::count(names, name) > 0 || name == "mask" ? given.extract(name)
                                                                               : decltype(given)::node_type();
      return found ? leaves_of(*found.mapped()) : Leaves();
    };

    for (const std::string& name : signature.inputs) {
      const Leaves tensors = take(name),
                   own_masks = take(signature.inputs.size() == 1 ? "mask" : name + "_mask");
      inputs = joined(inputs, tensors);
      masks = joined(masks, own_masks);
      masks.resize(inputs.size(), nullptr);
    }
    initial_state = take("initial_state");
    attention_mask = take("attention_mask");
    for (const Config* flag : take("use_causal_mask")) use_causal_mask = flag->as_bool();
    for (const Config* flag : take("return_attention_scores")) return_attention_scores = flag->as_bool();
    if (!given.empty()) refuse("the call argument '{}' is not supported", given.begin()->first);
    for (const Config* leaf : joined(inputs, initial_state, attention_mask)) {
      if (!symbol_index(*leaf) && !is_constant_array(*leaf) && !leaf->is_number())
        refuse("the call argument {} is not supported", to_string(*leaf));
    }
  }

  Leaves inputs, masks, initial_state, attention_mask;
  bool use_causal_mask = false, return_attention_scores = false;
};

Tensors tensors_for(const Leaves& leaves, const Tensors& values) {
  Tensors tensors;
  for (const Config* leaf : leaves) {
    if (leaf == nullptr || leaf->is_null()) {
      tensors.emplace_back();
    } else {
      tensors.push_back(symbol_index(*leaf) ? values.at(*symbol_index(*leaf)) : constant_from(*leaf));
    }
  }
  return tensors;
}

/// Keras 3 does not show a layer its input's mask if the call also has an initial_state, though output
/// sequences still carry it. Gives the mask.
Tensor withhold_mask(Tensor& input, const Layer& layer) {
  Tensor mask = mask_of(input);
  if (mask.defined()) {
    notice(
        fmt::format("layer '{}' has an initial_state and no mask argument, so as in Keras 3 it runs over "
                    "masked steps too",
                    layer.name()));
  }
  input = with_mask(input, {});
  return mask;
}

/// Adds the symbols to `all`.
Config symbol_arguments(const Symbols& given, Symbols& all, const std::vector<std::string>& keys = {}) {
  List items;
  for (const Symbol& symbol : given) {
    items.push_back(symbol_argument(all.size()));
    all.push_back(symbol);
  }
  return structured(items, keys);
}

/// The types of the results, with stand-ins for the unknown sizes.
ir::Types traced_types(const detail::LayerCall& call, std::int64_t rows, std::int64_t other_sizes) {
  ir::Types types;
  for (const Symbol& input : call.inputs) {
    Shape shape = input.shape();
    if (!shape.empty() && shape[0] == none) shape[0] = rows;
    std::ranges::replace(shape, none, other_sizes);
    types.push_back({traced_dtype(input.dtype()), shape});
  }
  const OnHost outside_any_trace;
  Trace trace;
  trace.infers_shapes = true;
  return types_of(call.run(trace.add_arguments(types), false));
}

/// The known sizes that stand opposite an unknown one, where the operands' last axes are aligned.
std::set<std::int64_t> opposite_sizes(const detail::LayerCall& call) {
  std::vector<Shape> shapes;
  for (const Config* leaf : leaves_of(call.arguments)) {
    if (symbol_index(*leaf)) shapes.push_back(call.inputs[*symbol_index(*leaf)].shape());
    if (is_constant_array(*leaf)) shapes.push_back(constant_from(*leaf).shape());
  }
  std::set<std::size_t> unknown;  // counted from the end
  for (const Shape& shape : shapes) {
    for (std::size_t axis = 1; axis < shape.size(); ++axis) {
      if (shape[axis] == none) unknown.insert(shape.size() - axis);
    }
  }
  std::set<std::int64_t> sizes;
  for (const Shape& shape : shapes) {
    for (const std::size_t back : unknown) {
      if (back <= shape.size() && shape[shape.size() - back] > 1) sizes.insert(shape[shape.size() - back]);
    }
  }
  return sizes;
}

/// The layer is traced with two stand-ins for the unknown sizes; an output size that differs is unknown.
void infer_results(detail::LayerCall& call) {
  ir::Types first, second;
  try {
    first = traced_types(call, 1024, 1024);
    second = traced_types(call, 2048, 2048);
  } catch (const InvalidInput&) {
    // An unknown length that is added to a table of 50 positions can only be 50.
    const std::set<std::int64_t> sizes = opposite_sizes(call);
    if (sizes.size() != 1) throw;
    first = traced_types(call, 1024, *sizes.begin());
    second = traced_types(call, 2048, *sizes.begin());
  }
  const bool gives_strings = call.inputs[0].dtype() == DType::string && only_rearranges(call.layer);
  for (std::size_t i = 0; i < first.size(); ++i) {
    call.dtypes.push_back(gives_strings ? DType::string : first[i].dtype);
    Shape& shape = call.shapes.emplace_back(first[i].shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != second.at(i).shape.at(axis)) shape[axis] = none;
    }
  }
}

}  // namespace

Config symbol_argument(std::size_t index) { return Object{{"class_name", "__symbol__"}, {"config", index}}; }

std::optional<std::size_t> symbol_index(const Config& leaf) {
  return leaf["class_name"] == "__symbol__" ? std::optional(leaf["config"].as_int()) : std::nullopt;
}

void check_arguments(const CallSignature& signature, const Config& arguments) {
  Arguments(signature, arguments);
}

Tensors OperationDefinition::call(const Tensors& inputs, const CallOptions& /*options*/) {
  List positional;
  for (std::size_t i = 0; i < inputs.size(); ++i) positional.push_back(symbol_argument(i));
  return apply(Object{{"args", positional}, {"kwargs", Object{}}}, inputs);
}

Tensors detail::LayerCall::run(const Tensors& values, bool training) const {
  if (!values.empty() && values[0].dtype() == DType::string && only_rearranges(layer))
    return rearrange_strings(values, [&](const Tensors& positions) { return run(positions, training); });
  if (auto* operation = dynamic_cast<OperationDefinition*>(&layer.definition())) {
    const NameScope scope(layer.name());
    return concerning("operation '" + layer.name() + "'",
                      [&] { return operation->apply(arguments, values); });
  }
  const Arguments given(layer.definition().signature(), arguments);
  Tensors tensors = tensors_for(given.inputs, values);
  const Tensors masks = tensors_for(given.masks, values),
                attention_mask = tensors_for(given.attention_mask, values);
  // Keras's MultiHeadAttention overwrites its query_mask with the one that the query carries.
  for (std::size_t i = erases_masks() ? 1 : 0; i < tensors.size(); ++i) {
    if (masks[i].defined()) tensors[i] = with_mask(tensors[i], masks[i]);
  }
  const bool heeds_mask = LayerInternals::keras_2_masks(layer.definition()) || given.initial_state.empty() ||
                          tensors.empty() || masks[0].defined();
  const Tensors states = tensors_for(given.initial_state, values);
  const Tensor withheld = heeds_mask ? Tensor() : withhold_mask(tensors[0], layer);
  Tensors outputs =
      layer.call(tensors, {.training = fixed_training.value_or(training),
                           .initial_state = states,
                           .attention_mask = attention_mask.empty() ? Tensor() : attention_mask[0],
                           .use_causal_mask = given.use_causal_mask,
                           .return_attention_scores = given.return_attention_scores});
  for (Tensor& output : outputs) {
    // Only a sequence has more axes than a state.
    if (withheld.defined() && output.rank() > states[0].rank()) output = with_mask(output, withheld);
  }
  return outputs;
}

bool detail::LayerCall::erases_masks() const {
  return layer.class_name() == "MultiHeadAttention" && !LayerInternals::keras_2_masks(layer.definition());
}

Symbols wire_call(const Layer& layer, const Config& arguments, const Symbols& symbols,
                  std::optional<bool> fixed_training) {
  const auto call =
      std::make_shared<detail::LayerCall>(detail::LayerCall{layer, {}, {}, {}, {}, fixed_training});
  call->arguments = with_leaves(arguments, [&](const Config& leaf) {
    if (!symbol_index(leaf)) return leaf;
    call->inputs.push_back(symbols.at(*symbol_index(leaf)));
    return symbol_argument(call->inputs.size() - 1);
  });
  concerning(fmt::format("layer '{}'", layer.name()), [&] {
    if (call->inputs.empty()) refuse("it is called on nothing that comes from an Input");
    check_string_inputs(*call);
    if (is_operation(layer)) return;
    std::vector<Shape> shapes;
    for (const Config* leaf : Arguments(layer.definition().signature(), call->arguments).inputs)
      shapes.push_back(symbol_index(*leaf) ? call->inputs[*symbol_index(*leaf)].shape()
                                           : constant_from(*leaf).shape());
    LayerInternals::prepare(layer, shapes);
  });
  infer_results(*call);
  Symbols outputs;
  for (int i = 0; i < std::ssize(call->shapes); ++i) outputs.emplace_back(call, i);
  return outputs;
}

Symbols Layer::call(const Symbols& inputs) const { return call(inputs, {}); }

Symbols Layer::call(const Symbols& inputs, const WireOptions& options) const {
  Symbols symbols;
  List positional;
  const std::optional<Model> model = Model::from_layer(*this);
  if (definition().signature().inputs.size() > 1 || is_operation(*this)) {
    for (const Symbol& input : inputs) positional.push_back(symbol_arguments({input}, symbols));
  } else {
    const bool has_keys = model && Network::of(*model).input_keys.size() == inputs.size();
    positional.push_back(symbol_arguments(
        inputs, symbols, has_keys ? Network::of(*model).input_keys : std::vector<std::string>()));
  }
  Object keywords;
  if (!options.initial_state.items.empty())
    keywords.emplace_back("initial_state", symbol_arguments(options.initial_state.items, symbols));
  if (!options.mask.items.empty()) {
    if (!model && std::ranges::count(definition().signature().others, "mask") == 0)
      refuse("layer '{}' takes no mask argument; it heeds only the masks that its inputs carry", name());
    keywords.emplace_back("mask", symbol_arguments(options.mask.items, symbols));
  }
  if (options.attention_mask)
    keywords.emplace_back("attention_mask", symbol_arguments({*options.attention_mask}, symbols));
  if (options.use_causal_mask) keywords.emplace_back("use_causal_mask", true);
  if (options.return_attention_scores) keywords.emplace_back("return_attention_scores", true);
  return wire_call(*this, Object{{"args", positional}, {"kwargs", keywords}}, symbols);
}

}  // namespace octavo
