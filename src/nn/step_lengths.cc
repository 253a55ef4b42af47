#include "nn/step_lengths.h"

#include <algorithm>

#include "nn/structure.h"

namespace octavo {
namespace {

using detail::LayerCall;

struct StepRule {
  StepGuard guard = StepGuard::nothing;
  std::int64_t window = 1, stride = 1;
};
using MaybeRule = std::optional<StepRule>;

bool has_open_steps(const Shape& shape) {
  return shape.size() > 1 && shape[1] == none && std::count(shape.begin() + 1, shape.end(), none) == 1;
}

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

MaybeRule rule_if(bool holds, StepGuard guard = StepGuard::nothing) {
  return holds ? MaybeRule(StepRule{guard}) : std::nullopt;
}

bool are_within_a_step(const Config& axes, std::int64_t rank) {
  const std::vector<const Config*> leaves = leaves_of(axes);
  return !leaves.empty() && std::ranges::all_of(leaves, [&](const Config* axis) {
    return axis->is_number() && (axis->as_int() + rank) % rank > 1;
  });
}

/// Of an option that has a size for each spatial axis.
std::int64_t first_size(const Config& sizes, std::int64_t usual) {
  const std::vector<const Config*> leaves = leaves_of(sizes);
  return !leaves.empty() && leaves[0]->is_number() ? leaves[0]->as_int() : usual;
}

/// Masked steps leave the state as it is, and so the last output too, unless the layer zeroes that.
bool skips_masked_steps(const std::string& class_name, const Config& options) {
  const bool has_sequences = options["return_sequences"] == true;
  return is_among(class_name, {"LSTM", "GRU", "SimpleRNN"}) && options["stateful"] != true &&
         options["unroll"] != true && (has_sequences || options["zero_output_for_mask"] != true);
}

/// A sequence that comes out backwards would begin with the added steps.
MaybeRule recurrent_rule(const std::string& class_name, const Config& options) {
  const bool is_reversed = options["go_backwards"] == true && options["return_sequences"] == true;
  return rule_if(skips_masked_steps(class_name, options) && !is_reversed, StepGuard::mask);
}

MaybeRule bidirectional_rule(const Config& options) {
  const Config &forward = options["layer"], &backward = options["backward_layer"];
  if (!skips_masked_steps(backward["class_name"].as_string(), backward["config"])) return std::nullopt;
  return recurrent_rule(forward["class_name"].as_string(), forward["config"]);
}

MaybeRule convolution_rule(const Config& options) {
  const std::int64_t stride = first_size(options["strides"], 1);
  const std::int64_t window =
      (first_size(options["kernel_size"], 1) - 1) * first_size(options["dilation_rate"], 1) + 1;
  if (options["padding"] == "valid") return StepRule{StepGuard::nothing, window, stride};
  // With a stride, "same" pads the start by an amount that depends on the length.
  return rule_if(stride == 1, options["padding"] == "causal" ? StepGuard::nothing : StepGuard::zeros);
}

MaybeRule pooling_rule(const Config& options) {
  if (options["padding"] != "valid") return std::nullopt;
  const std::int64_t window = first_size(options["pool_size"], 2);
  return StepRule{StepGuard::nothing, window, first_size(options["strides"], window)};
}

MaybeRule rule_for(const LayerCall& call) {
  const std::string name = call.layer.class_name();
  const Config options = call.layer.get_config();
  const std::int64_t rank = std::ssize(call.inputs[0].shape());
  // An activation that is not named is the user's code.
  if (call.fixed_training == true || options["activation"].is_object() ||
      options["data_format"] == "channels_first")
    return std::nullopt;
  if (is_among(name,
               {"Embedding", "Identity", "Dropout", "SpatialDropout1D", "GaussianNoise", "GaussianDropout",
                "ReLU", "LeakyReLU", "ELU", "TimeDistributed", "NotEqual", "LogicalAnd", "LogicalOr"}))
    return StepRule{};
  if (is_among(name, {"Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum"})) {
    return rule_if(
        std::ranges::all_of(call.inputs, [&](const Symbol& x) { return std::ssize(x.shape()) == rank; }));
  }
  if (is_among(name, {"Dense", "Activation", "Masking"})) return rule_if(rank > 2);
  if (is_among(name, {"Concatenate", "Softmax", "LayerNormalization", "BatchNormalization", "Normalization",
                      "Any"}))
    return rule_if(are_within_a_step(options["axis"], rank));
  if (is_among(name, {"Conv1D", "SeparableConv1D", "DepthwiseConv1D"})) return convolution_rule(options);
  if (is_among(name, {"MaxPooling1D", "AveragePooling1D"})) return pooling_rule(options);
  if (name == "GlobalAveragePooling1D") return StepRule{StepGuard::mask};
  if (name == "GlobalMaxPooling1D") return StepRule{StepGuard::lowest};
  return name == "Bidirectional" ? bidirectional_rule(options) : recurrent_rule(name, options);
}

/// As opposed to an initial state too, or a mask that is a constant.
bool takes_sequence_and_mask(const LayerCall& call) {
  const Config &named = call.arguments["kwargs"], &mask = named["mask"];
  const std::size_t count = symbol_index(mask) == 1 ? 2 : 1;
  return call.inputs.size() == count && call.arguments["args"].as_list().size() == 1 &&
         named["initial_state"].is_null() && (count == 2 || mask.is_null());
}

/// The numbers of symbols' lengths, with `none` for a symbol that has no open one.
using Numbers = std::vector<int>;

class LengthFollower {
 public:
  int source_at(const LayerCall& call) {
    return has_open_steps(call.shapes[0]) ? number_of({.source = &call}) : none;
  }

  std::optional<Numbers> through(const Network& network, const Numbers& of_inputs) {
    std::map<const LayerCall*, Numbers> results;
    for (std::size_t i = 0; i < of_inputs.size(); ++i) results[&network.inputs[i].call()] = {of_inputs[i]};
    const auto numbers_of = [&](const Symbols& symbols) {
      Numbers numbers;
      for (const Symbol& symbol : symbols) numbers.push_back(results.at(&symbol.call()).at(symbol.index()));
      return numbers;
    };
    for (const LayerCall* call : network.calls) {
      if (call->inputs.empty()) continue;
      // A call has one guard, which could not serve two uses of a nested model.
      if (!followed_.insert(call).second) return std::nullopt;
      const std::optional<Numbers> made = through(*call, numbers_of(call->inputs));
      if (!made) return std::nullopt;
      results[call] = *made;
    }
    return numbers_of(network.outputs);
  }

  StepLengths lengths;

 private:
  std::optional<Numbers> through(const LayerCall& call, const Numbers& given) {
    const bool has_sequence = std::ranges::count(given, none) < std::ssize(given);
    if (!has_sequence) {
      return call.layer.class_name() == "TextVectorization" ? Numbers{source_at(call)}
                                                            : Numbers(call.shapes.size(), none);
    }
    if (const std::optional<Model> nested = Model::from_layer(call.layer)) {
      if (given.size() != nested->inputs().size() || call.fixed_training == true) return std::nullopt;
      lengths.calls.insert({&call, {StepGuard::inner_guards, none}});
      return through(Network::of(*nested), given);
    }
    const MaybeRule rule = rule_for(call);
    // A nested model may fix the length that the outer one leaves open.
    if (!rule || !has_open_steps(call.inputs[0].shape()) ||
        std::ranges::count(given, given[0]) < std::ssize(given))
      return std::nullopt;
    if (rule->guard != StepGuard::nothing && !takes_sequence_and_mask(call)) return std::nullopt;
    lengths.calls.insert({&call, {rule->guard, given[0]}});
    const bool shortens = rule->window > 1 || rule->stride > 1;
    const int length =
        shortens ? number_of({.before = given[0], .window = rule->window, .stride = rule->stride}) : given[0];
    Numbers made;
    for (const Shape& shape : call.shapes) made.push_back(has_open_steps(shape) ? length : none);
    return made;
  }

  int number_of(const StepLengths::Length& length) {
    if (std::ranges::count(lengths.all, length) == 0) lengths.all.push_back(length);
    return static_cast<int>(std::ranges::find(lengths.all, length) - lengths.all.begin());
  }

  std::set<const LayerCall*> followed_;
};

}  // namespace

std::optional<StepLengths> follow_step_lengths(const Network& network) {
  LengthFollower follower;
  Numbers of_inputs;
  for (const Symbol& input : network.inputs) of_inputs.push_back(follower.source_at(input.call()));
  const std::optional<Numbers> of_outputs = follower.through(network, of_inputs);
  if (!of_outputs || follower.lengths.all.empty()) return std::nullopt;
  follower.lengths.of_outputs = *of_outputs;
  return follower.lengths;
}

}  // namespace octavo
