#include "nn/host/strings.h"

#include <numeric>
#include <set>

#include "base/fail.h"
#include "nn/host/host_layer.h"
#include "octavo/model.h"
#include "tensor/host.h"

namespace octavo {
namespace {

bool is_string(const Symbol& symbol) { return symbol.dtype() == DType::string; }

void check_strings_of_model(const Symbols& given, const Model& model) {
  for (std::size_t i = 0; i < std::min(given.size(), model.inputs().size()); ++i) {
    if (is_string(given[i]) == is_string(model.inputs()[i])) continue;
    refuse("its input '{}' takes {}, but is given {}", model.input_names()[i],
           to_string(model.inputs()[i].dtype()), to_string(given[i].dtype()));
  }
}

}  // namespace

void check_string_inputs(const detail::LayerCall& call) {
  if (const HostLayer* layer = as_host_layer(call.layer)) {
    for (const Symbol& input : call.inputs) layer->check_input(input.dtype());
  } else if (const std::optional<Model> model = Model::from_layer(call.layer)) {
    check_strings_of_model(call.inputs, *model);
  } else if (std::ranges::any_of(call.inputs, is_string) &&
             !(only_rearranges(call.layer) && std::ranges::all_of(call.inputs, is_string))) {
    refuse("it is given strings; put a TextVectorization, a StringLookup or a Hashing layer before it");
  }
}

bool only_rearranges(const Layer& layer) {
  static const std::set<std::string> classes{"Concatenate", "ExpandDims", "Flatten",   "GetItem",
                                             "Identity",    "Permute",    "Reshape",   "Split",
                                             "Squeeze",     "Stack",      "Transpose", "Unstack"};
  return classes.contains(layer.class_name());
}

Tensors rearrange_strings(const Tensors& strings, const std::function<Tensors(const Tensors&)>& rearrange) {
  std::vector<std::string_view> all;
  Tensors positions;
  for (const Tensor& input : strings) {
    std::vector<std::int32_t> own(input.size());
    std::iota(own.begin(), own.end(), all.size());
    positions.emplace_back(std::move(own), input.shape());
    all.insert(all.end(), input.strings().begin(), input.strings().end());
  }
  Tensors results = rearrange(positions);
  for (Tensor& result : results) {
    std::vector<std::string_view> moved;
    for (const std::int32_t position : result.to_vector<std::int32_t>()) moved.push_back(all.at(position));
    result = make_string_tensor(result.shape(), moved);
  }
  return results;
}

}  // namespace octavo
