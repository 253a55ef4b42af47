#include "preprocess/unscaled_columns.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <set>

#include "base/fail.h"
#include "base/notice.h"
#include "base/text.h"
#include "nn/network.h"
#include "nn/outputs.h"

namespace octavo {
namespace {

bool keeps_scale(const std::string& layer) {
  constexpr std::array names{"Concatenate", "Flatten",    "Reshape", "Permute", "Identity",      "Cast",
                             "Stack",       "ExpandDims", "Squeeze", "Dropout", "GaussianNoise", "Masking"};
  return std::ranges::count(names, layer) > 0;
}

bool multiplies_by_weights(const std::string& layer) {
  constexpr std::array names{
      "Dense", "EinsumDense", "Conv1D", "Conv2D",        "SeparableConv1D",   "SimpleRNN",
      "GRU",   "LSTM",        "RNN",    "Bidirectional", "MultiHeadAttention"};
  return std::ranges::count(names, layer) > 0;
}

/// Any layer that is in neither list may scale its input, and is trusted to.
bool reaches_weights_unscaled(const Model& model, std::size_t input) {
  std::set<const detail::LayerCall*> reached{&model.inputs()[input].call()};
  for (const detail::LayerCall* call : Network::of(model).calls) {
    for (std::size_t i = 0; i < call->inputs.size(); ++i) {
      if (!reached.contains(&call->inputs[i].call())) continue;
      const std::optional<Model> nested = Model::from_layer(call->layer);
      if (nested ? reaches_weights_unscaled(*nested, i) : multiplies_by_weights(call->layer.class_name()))
        return true;
      if (keeps_scale(call->layer.class_name())) reached.insert(call);
    }
  }
  return false;
}

/// The root mean square of each column's first values, or 0 if it has none.
std::vector<double> typical_sizes(const RecordSource& table, const std::vector<std::string>& columns) {
  constexpr std::int64_t sample = 1000;
  const Request marking_gaps{
      .fields = columns,
      .missing_values = std::vector(columns.size(), std::numeric_limits<double>::quiet_NaN())};
  std::vector<double> squares(columns.size()), counts(columns.size());
  const Dataset first = quietly_skipping(table.read({marking_gaps}).take(sample));
  for (DatasetIterator rows = first.iterator(); const std::optional<Tensors> row = rows.next();) {
    const auto* const values = static_cast<const float*>(row->front().data());
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (std::isnan(values[i])) continue;
      squares[i] += std::pow(static_cast<double>(values[i]), 2);
      ++counts[i];
    }
  }
  for (std::size_t i = 0; i < columns.size(); ++i)
    squares[i] = counts[i] > 0 ? std::sqrt(squares[i] / counts[i]) : 0;
  return squares;
}

/// The size has two digits.
std::string with_size(const std::string& column, double size) {
  const double unit = std::pow(10, std::floor(std::log10(size)) - 1);
  return fmt::format("'{}' (around {:g})", column, std::round(size / unit) * unit);
}

void note_unscaled_inputs(const Model& model, const RecordSource& table, const Preprocessing& preprocessing) {
  constexpr double too_large = 30, too_small = 1e-3;
  std::vector<std::string> columns, large, small;
  std::vector<double> scales;
  for (std::size_t i = 0; i < preprocessing.inputs.size(); ++i) {
    const InputRecipe& input = preprocessing.inputs[i];
    if (input.kind != "numbers" || !reaches_weights_unscaled(model, i)) continue;
    columns.insert(columns.end(), input.fields.begin(), input.fields.end());
    scales.resize(columns.size(), std::abs(input.scale));
  }
  if (columns.empty()) return;
  const std::vector<double> sizes = typical_sizes(table, columns);
  bool all_are_small = true;  // a few small ones are usual, as at the edges of pictures
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const double size = sizes[i] * scales[i];
    all_are_small = all_are_small && size < too_small;
    if (size > too_large || (size > 0 && size < too_small))
      (size > too_large ? large : small).push_back(with_size(columns[i], size));
  }
  const std::vector<std::string>& far = all_are_small ? small : large;
  if (far.empty()) return;
  notice(
      fmt::format("the values of {} are far from 1 in size and reach the model's weights unscaled, so it may "
                  "learn slowly or not at all; put a "
                  "Normalization layer after the input, which training adapts to the data, or give --scale",
                  join_first(far)));
}

void note_unscaled_targets(const Model& model, const RecordSource& table,
                           const Preprocessing& preprocessing) {
  constexpr double too_large = 100;
  std::vector<std::string> large;
  for (std::size_t i = 0; i < preprocessing.targets.size(); ++i) {
    const TargetRecipe& target = preprocessing.targets[i];
    if (target.classifies || target.decoding || loss_targets(model, i).kind != LossTargets::Kind::quantities)
      continue;
    if (!multiplies_by_weights(model.outputs()[i].call().layer.class_name())) continue;
    const std::vector<double> sizes = typical_sizes(table, target.fields);
    for (std::size_t column = 0; column < sizes.size(); ++column) {
      if (sizes[column] > too_large) large.push_back(with_size(target.fields[column], sizes[column]));
    }
  }
  if (large.empty()) return;
  notice(
      fmt::format("the targets in {} are far from 1 in size, and the model may take very long to reach them; "
                  "end it with a "
                  "Rescaling layer of about that scale",
                  join_first(large)));
}

}  // namespace

void note_unscaled_columns(const Model& model, const RecordSource& table,
                           const Preprocessing& preprocessing) {
  note_unscaled_inputs(model, table, preprocessing);
  note_unscaled_targets(model, table, preprocessing);
}

}  // namespace octavo
