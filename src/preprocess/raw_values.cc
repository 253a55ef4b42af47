#include "preprocess/raw_values.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "base/fail.h"
#include "base/text.h"
#include "base/vectors.h"
#include "data/array_batches.h"
#include "data/gather_rows.h"
#include "nn/network.h"
#include "octavo/interop.h"
#include "preprocess/choose_fields.h"
#include "preprocess/input_step.h"
#include "preprocess/series.h"
#include "tensor/host.h"

namespace octavo {
namespace {

struct InputConverter {
  InputRecipe recipe;
  FieldStep step;
  std::int64_t window;
};
using InputConverters = std::vector<InputConverter>;

/// They are kept, since making one indexes its vocabulary. There are none, or one for each input.
std::shared_ptr<const InputConverters> converters_of(const Model& model) {
  SavedPreprocessing& preprocessing = Network::of(model).preprocessing;
  static const auto no_converters = std::make_shared<const InputConverters>();
  if (preprocessing.is_null()) return no_converters;
  static std::mutex mutex;  // several threads may predict with one model
  const std::lock_guard lock(mutex);
  std::shared_ptr<const void>& kept = preprocessing.converters;
  if (!kept) {
    auto made = std::make_shared<InputConverters>();
    const Preprocessing saved = saved_preprocessing(model);
    for (const InputRecipe& recipe : saved.inputs)
      made->push_back({recipe, input_step(recipe), saved.window});
    kept = made;
  }
  return std::static_pointer_cast<const InputConverters>(kept);
}

Tensor converted_rows(const InputConverter& converter, const Tensor& values) {
  const std::int64_t count = common_row_count({values});
  if (count == 0) refuse("the data has no rows");
  const auto convert = [&](std::int64_t row) {
    return concerning(fmt::format("row {}", row + 1), [&] {
      const Tensor one = host_rows(values, row, 1);
      const Tensor converted = converter.step(host_reshape(one, subvector(one.shape(), 1)));
      return host_reshape(converted, joined(Shape{1}, converted.shape()));
    });
  };
  const std::int64_t rows_at_once = converter.recipe.kind == "image" ? 1 : 256;
  const auto convert_piece = [&](const Tensor& start) {
    const std::int64_t first = start.item<std::int32_t>();
    Tensors rows;
    for (std::int64_t row = first; row < std::min(count, first + rows_at_once); ++row)
      rows.push_back(convert(row));
    return host_concatenate(rows);
  };
  if (count <= rows_at_once) return convert_piece(Tensor(0));
  const Dataset pieces =
      Dataset::range(0, count, rows_at_once).map(convert_piece, {.num_parallel_calls = autotune});
  return join_batches(pieces)[0];
}

template <class Value>
std::vector<Value> side_by_side(const Tensors& columns, const auto& values_of) {
  const std::int64_t rows = common_row_count(columns);
  std::int64_t width = 0;
  for (const Tensor& column : columns) width += element_count(subvector(column.shape(), 1));
  std::vector<Value> table(rows * width);
  std::int64_t first = 0;
  for (const Tensor& column : columns) {
    const std::int64_t own = element_count(subvector(column.shape(), 1));
    const auto values = values_of(column);
    for (std::int64_t row = 0; row < rows; ++row)
      std::copy_n(values.begin() + row * own, own, table.begin() + row * width + first);
    first += own;
  }
  return table;
}

/// With a row for each of theirs.
Tensor joined_columns(const Tensors& columns, DType dtype) {
  const std::int64_t rows = common_row_count(columns);
  if (rows == 0) refuse("the data has no rows");
  if (dtype == DType::string) {
    const auto table = side_by_side<std::string_view>(columns, [](const Tensor& x) { return x.strings(); });
    return make_string_tensor({rows, std::ssize(table) / rows}, table);
  }
  const auto numbers = [&]<class Number>(Number /*kind*/) {
    auto table = side_by_side<Number>(columns, [](const Tensor& x) { return x.to_vector<Number>(); });
    const Shape shape{rows, std::ssize(table) / rows};
    return Tensor(std::move(table), shape);
  };
  return is_floating(dtype) ? numbers(0.0F) : numbers(0);
}

/// NaN is how a column of numbers says that a cell is missing.
Tensor with_gaps_filled(const Tensor& column, double fill) {
  if (!is_floating(column.dtype())) return column;
  std::vector<float> values = column.to_vector();
  std::ranges::replace_if(
      values, [](float value) { return std::isnan(value); }, static_cast<float>(fill));
  return {std::move(values), column.shape()};
}

/// As in a table's header, letter case counts only where it tells two names apart.
const Tensor& column_named(const NamedArrays& columns, const std::string& name) {
  auto found = std::ranges::find(columns, name, &NamedArrays::value_type::first);
  const auto is_alike = [&](const auto& column) { return lowercase(column.first) == lowercase(name); };
  if (found == columns.end() && std::ranges::count_if(columns, is_alike) == 1)
    found = std::ranges::find_if(columns, is_alike);
  if (found != columns.end()) return found->second;
  refuse("the model takes the column '{}', which the data lacks", name);
}

}  // namespace

bool has_saved_columns(const Model& model) { return !converters_of(model)->empty(); }

bool takes_raw_strings(const Model& model, std::size_t input) {
  if (model.inputs().at(input).dtype() == DType::string) return true;
  const std::shared_ptr<const InputConverters> converters = converters_of(model);
  if (converters->empty()) return false;
  const InputRecipe& recipe = (*converters)[input].recipe;
  return !recipe.is_numeric() && recipe.kind != "strings";  // the latter are the digits of an int64
}

Tensor from_raw_values(const Model& model, std::size_t input, const Tensor& values) {
  if (values.dtype() != DType::string || model.inputs()[input].dtype() == DType::string) return values;
  if (!takes_raw_strings(model, input)) return values;
  return concerning("input '" + model.input_names()[input] + "'",
                    [&] { return converted_rows((*converters_of(model))[input], values); });
}

Tensor tensor_of_strings(const Shape& shape, std::span<const std::string_view> strings) {
  if (element_count(shape) != std::ssize(strings))
    refuse("shape {} does not hold {} strings", to_string(shape), strings.size());
  return make_string_tensor(shape, strings);
}

std::vector<std::string> input_columns(const Model& model, std::size_t input) {
  if (input >= model.inputs().size()) refuse("the model has no input {}", input);
  const std::shared_ptr<const InputConverters> converters = converters_of(model);
  if (!converters->empty()) return (*converters)[input].recipe.fields;
  return {input_label(model, input)};
}

Tensor input_from_columns(const Model& model, std::size_t input, const NamedArrays& columns) {
  const std::shared_ptr<const InputConverters> converters = converters_of(model);
  const bool is_numeric = !converters->empty() && (*converters)[input].recipe.is_numeric();
  Tensors own;
  for (const std::string& name : input_columns(model, input)) {
    own.push_back(column_named(columns, name));
    if (!is_numeric) continue;
    if (own.back().dtype() == DType::string) refuse("the column '{}' must be numbers", name);
    const std::vector<double>& fills = (*converters)[input].recipe.missing_values;
    if (!fills.empty()) own.back() = with_gaps_filled(own.back(), fills[own.size() - 1]);
  }
  const std::int64_t window = converters->empty() ? 0 : (*converters)[input].window;
  if (!is_numeric && window == 0) return own.size() == 1 ? own[0] : joined_columns(own, DType::string);
  return concerning("input '" + model.input_names()[input] + "'", [&] {
    const Tensor table = joined_columns(own, is_numeric ? model.inputs()[input].dtype() : DType::string);
    const Tensor rows = converted_rows((*converters)[input], table);
    return window == 0 ? rows : copied_windows(model, input, rows, window);
  });
}

Data data_from_columns(const Model& model, const NamedArrays& columns) {
  Data data;
  for (std::size_t i = 0; i < model.inputs().size(); ++i)
    data.x.push_back(input_from_columns(model, i, columns));
  return data;
}

}  // namespace octavo
