#pragma once

// The functions of keras.ops that can be nodes of a model, one table row each.
//
// A batch is padded and split over replicas, so a call on one may not mix rows or move the batch from the
// first axis. A call on whole operands may do anything.

#include <functional>
#include <string>
#include <vector>

#include "octavo/layer.h"

namespace octavo {

/// A call's argument: a tensor that has the batch as its first axis, or a constant.
struct Operand {
  Tensor tensor;
  bool is_batch;
};

/// What one use of an operation is given. Arguments are numbered in the order of its parameters.
class OperationCall {
 public:
  OperationCall(const Config& options, std::vector<Config> arguments, const Tensors& values)
      : options_(options), arguments_(std::move(arguments)), values_(values) {}

  std::size_t count() const { return arguments_.size(); }
  /// Null if it was left out.
  const Config& argument(std::size_t index) const { return arguments_.at(index); }
  Operand operand(std::size_t index) const { return operand_in(argument(index)); }
  /// For an item inside an argument, or an option that holds a tensor.
  Operand operand_in(const Config& item) const {
    const Operand found = operand_for(item);
    return {found.tensor, found.is_batch && has_batch};
  }
  Tensor x(std::size_t index = 0) const { return operand(index).tensor; }
  /// The first argument, where that is a list.
  Tensors list() const;
  /// All the arguments, checked so that broadcasting keeps the batch first.
  Tensors broadcast_operands() const;

  const Config& option(std::string_view key) const { return options_[key]; }
  /// These resolve negative axes, and refuse the batch axis. Null stands for every axis.
  std::int64_t axis(std::int64_t rank, std::string_view key = "axis") const;
  Axes axes(std::int64_t rank, std::string_view key = "axis") const;
  /// The option "dtype".
  DType dtype_or(DType otherwise) const;

  /// False if all the values are whole, as weights are, so that no operand has a batch axis.
  bool has_batch = true;

 private:
  Operand operand_for(const Config& argument) const;

  const Config& options_;
  std::vector<Config> arguments_;
  const Tensors& values_;
};

struct Operation {
  const char* class_name;
  const char* module;
  /// Those of `call` in Keras. With none, it takes any number of positional arguments.
  std::vector<std::string> parameters;
  /// Those of the constructor, with their defaults.
  Config::Object options;
  std::function<Tensors(const OperationCall&)> compute;
  bool takes_list = false;
};

/// Collects the rows for one of Keras's modules.
class OperationTable {
 public:
  using Compute = Tensor (*)(const OperationCall&);

  void in_module(const char* module) { module_ = module; }
  Operation& add(const char* class_name, std::vector<std::string> parameters, Config::Object options,
                 Compute compute);
  /// For an operation on `x` that has several results.
  void add_parts(const char* class_name, Config::Object options, Tensors (*compute)(const OperationCall&));
  /// The same, with any parameters.
  Operation& add_several(const char* class_name, std::vector<std::string> parameters, Config::Object options,
                         Tensors (*compute)(const OperationCall&)) {
    return rows.emplace_back(
        Operation{class_name, module_, std::move(parameters), std::move(options), compute});
  }
  void unary(const char* class_name, Tensor (*function)(const Tensor&));
  void binary(const char* class_name, Tensor (*function)(const Tensor&, const Tensor&));

  std::vector<Operation> rows;

 private:
  const char* module_ = "";
};

void add_elementwise_operations(OperationTable& table);
void add_indexing_operations(OperationTable& table);
void add_reducing_operations(OperationTable& table);
void add_reshaping_operations(OperationTable& table);
void add_arranging_operations(OperationTable& table);
void add_bitwise_operations(OperationTable& table);
void add_convolution_operations(OperationTable& table);
void add_creating_operations(OperationTable& table);
void add_fourier_operations(OperationTable& table);
void add_image_operations(OperationTable& table);
void add_neural_operations(OperationTable& table);
void add_product_operations(OperationTable& table);
void add_scattering_operations(OperationTable& table);
void add_sorting_operations(OperationTable& table);
void add_special_operations(OperationTable& table);
void add_statistics_operations(OperationTable& table);
void add_warping_operations(OperationTable& table);

/// Refuses an unknown one.
const Operation& find_operation(const std::string& class_name);
/// Keras's {"args": [...], "kwargs": {...}}, by the operation's parameters.
Config::List arguments_in_order(const Operation& operation, const Config& arguments);
/// A new node. Options that `config` lacks keep their defaults.
Layer make_operation(const Operation& operation, const Config& config);

/// Whether an entry among a functional model's layers is an operation. Some share a layer's class name.
bool is_serialized_operation(const Config& object);
Layer deserialize_operation(const Config& object);

/// `what` is the option or argument that makes the operation do so.
[[noreturn]] void refuse_mixing_rows(const std::string& what);
/// A count from a file, refused if it is negative or absurdly large.
std::int64_t checked_count(std::int64_t count, std::string_view option);

}  // namespace octavo
