#include "nn/operations/operation.h"

#include <algorithm>

#include "base/axes.h"
#include "base/fail.h"
#include "nn/layer_call.h"
#include "nn/layers/numbers.h"
#include "nn/layers/spatial.h"
#include "nn/structure.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

class TabledOperation final : public OperationDefinition {
 public:
  explicit TabledOperation(const Operation& operation) : operation_(operation), options_(operation.options) {}
  std::string class_name() const override { return operation_.class_name; }
  std::string module() const override { return operation_.module; }
  std::int64_t input_count() const override { return none; }
  bool autocasts() const override { return false; }
  void describe_shared(Fields& field) override { describe_name(field); }
  void describe(Fields& field) override {
    for (auto& [key, value] : options_) field(key, value);
  }

  Tensors apply(const Config& arguments, const Tensors& values) override {
    const Config options = options_;
    Tensors results = operation_.compute({options, arguments_in_order(operation_, arguments), values});
    for (Tensor& result : results) {
      require_whole_rows(result);
      require_bounded_rows(result.shape());
      result = with_mask(result, {});
    }
    return results;
  }

 private:
  /// A reshape may fold other axes into the first, as long as each row of the batch keeps to its own part.
  static void require_whole_rows(const Tensor& result) {
    const Trace* trace = Trace::current();
    if (result.rank() == 0 || (trace != nullptr && trace->rows && result.dim(0) % trace->rows->capacity != 0))
      refuse_mixing_rows("its result");
  }

  const Operation& operation_;
  Config::Object options_;
};

}  // namespace

Operand OperationCall::operand_for(const Config& argument) const {
  if (argument.is_null()) refuse("an argument is missing");
  const std::optional<std::size_t> index = symbol_index(argument);
  return {index ? values_.at(*index) : constant_from(argument), index && argument["whole"] != true};
}

Tensors OperationCall::list() const {
  Tensors tensors;
  for (const Config& item : argument(0).as_list()) tensors.push_back(operand_for(item).tensor);
  return tensors;
}

Tensors OperationCall::broadcast_operands() const {
  std::vector<Operand> operands;
  std::int64_t rank = 0;
  for (const Config& item : arguments_)
    rank = std::max(rank, operands.emplace_back(operand_in(item)).tensor.rank());
  Tensors tensors;
  for (const auto& [tensor, is_batch] : operands) {
    if (is_batch && tensor.rank() < rank) refuse_mixing_rows("broadcasting against a tensor with more axes");
    if (has_batch && !is_batch && rank > 0 && tensor.rank() == rank && tensor.dim(0) != 1)
      refuse_mixing_rows("a constant of shape " + to_string(tensor.shape()));
    tensors.push_back(tensor);
  }
  return tensors;
}

Axes OperationCall::axes(std::int64_t rank, std::string_view key) const {
  if (!has_batch && option(key).is_null()) return index_range(0, rank);
  Axes given = concerning(std::string(key), [&] { return axes_in(option(key), rank); });
  if (has_batch && (option(key).is_null() || std::ranges::count(given, 0) > 0))
    refuse_mixing_rows(fmt::format("{} {}", key, to_string(option(key))));
  if (given.empty()) refuse("{} is empty", key);
  return given;
}

std::int64_t OperationCall::axis(std::int64_t rank, std::string_view key) const {
  const Axes given = axes(rank, key);
  if (given.size() != 1) refuse("{} must be one axis, not {}", key, to_string(option(key)));
  return given[0];
}

DType OperationCall::dtype_or(DType otherwise) const {
  if (!option("dtype").is_null()) from_config(option("dtype"), otherwise);
  return otherwise;
}

Operation& OperationTable::add(const char* class_name, std::vector<std::string> parameters,
                               Config::Object options, Compute compute) {
  return rows.emplace_back(
      Operation{class_name, module_, std::move(parameters), std::move(options),
                [compute](const OperationCall& call) { return Tensors{compute(call)}; }});
}

void OperationTable::add_parts(const char* class_name, Config::Object options,
                               Tensors (*compute)(const OperationCall&)) {
  rows.push_back({class_name, module_, {"x"}, std::move(options), compute});
}

void OperationTable::unary(const char* class_name, Tensor (*function)(const Tensor&)) {
  rows.push_back({class_name, module_, {"x"}, {}, [function](const OperationCall& call) {
                    return Tensors{function(call.x())};
                  }});
}

void OperationTable::binary(const char* class_name, Tensor (*function)(const Tensor&, const Tensor&)) {
  rows.push_back({class_name, module_, {"x1", "x2"}, {}, [function](const OperationCall& call) {
                    const Tensors operands = call.broadcast_operands();
                    return Tensors{function(operands[0], operands[1])};
                  }});
}

const Operation& find_operation(const std::string& class_name) {
  static const std::vector<Operation> all = [] {
    OperationTable table;
    add_elementwise_operations(table);
    add_indexing_operations(table);
    add_reducing_operations(table);
    add_reshaping_operations(table);
    add_arranging_operations(table);
    add_bitwise_operations(table);
    add_convolution_operations(table);
    add_creating_operations(table);
    add_fourier_operations(table);
    add_image_operations(table);
    add_neural_operations(table);
    add_product_operations(table);
    add_scattering_operations(table);
    add_sorting_operations(table);
    add_special_operations(table);
    add_statistics_operations(table);
    add_warping_operations(table);
    return std::move(table.rows);
  }();
  const auto found = std::ranges::find(all, class_name, &Operation::class_name);
  if (found == all.end()) refuse("'{}' is not among the supported keras.ops", class_name);
  return *found;
}

Config::List arguments_in_order(const Operation& operation, const Config& arguments) {
  const std::vector<std::string>& parameters = operation.parameters;
  std::vector<Config> ordered = arguments["args"].as_list();
  if (!parameters.empty()) {
    if (ordered.size() > parameters.size())
      refuse("it is given {} arguments, and takes {}", ordered.size(), parameters.size());
    ordered.resize(parameters.size());
  }
  for (const auto& [key, value] : arguments["kwargs"].as_object()) {
    const auto found = std::ranges::find(parameters, key);
    if (found == parameters.end()) refuse("the call argument '{}' is not supported", key);
    ordered[found - parameters.begin()] = value;
  }
  return ordered;
}

Layer make_operation(const Operation& operation, const Config& config) {
  const auto definition = std::make_shared<TabledOperation>(operation);
  definition->set_config(config);
  return Layer(definition);
}

bool is_serialized_operation(const Config& object) {
  const Config& module = object["module"];
  return module == "keras.src.activations.activations" ||
         (module.is_string() && module.as_string().starts_with("keras.src.ops"));
}

Layer deserialize_operation(const Config& object) {
  Config config = with_leaves(object["config"], [](const Config& leaf) { return leaf; });  // without tuples
  if (config["name"].is_null() && object["name"].is_string())
    config.set("name", object["name"]);  // early Keras 3
  return make_operation(find_operation(object["class_name"].as_string()), config);
}

void refuse_mixing_rows(const std::string& what) {
  refuse(
      "{} reaches across the batch axis; an operation must keep that axis first, and treat each row by "
      "itself",
      what);
}

std::int64_t checked_count(std::int64_t count, std::string_view option) {
  constexpr std::int64_t most = 1 << 20;
  if (count < 0 || count > most) refuse("{} must be from 0 to {}, not {}", option, most, count);
  return count;
}

}  // namespace octavo
