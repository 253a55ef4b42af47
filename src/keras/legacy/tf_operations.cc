// TensorFlow functions that tf.keras wrapped as layers, as nodes of keras.ops.

#include <vector>

#include "keras/legacy/upgrade.h"
#include "nn/structure.h"

namespace octavo::legacy {
namespace {

using List = Config::List;
using Object = Config::Object;

/// An argument of the TensorFlow function that is an option of Keras's operation.
struct Option {
  const char *in_tf, *in_keras;
  Config fallback{};
};

struct Function {
  const char* keras_class;
  /// Without their modules. Those with a capital are graph ops, which TensorFlow 2.0 to 2.3 recorded.
  std::vector<std::string_view> names;
  std::vector<const char*> operands{};  // after the first
  std::vector<Option> options{};
};

std::vector<Function> make_functions() {
  const std::vector<const char*> binary{"y"};
  const std::vector<Option> reduction{{"axis", "axis"}, {"keepdims", "keepdims", false}};
  const std::vector<Option> last_axis{{"axis", "axis", -1}}, first_axis{{"axis", "axis", 0}};
  return {
      {"Add", {"add", "Add", "AddV2"}, binary},
      {"Add", {"bias_add", "BiasAdd"}, {"bias"}},
      {"Subtract", {"subtract", "Sub"}, binary},
      {"Multiply", {"multiply", "Mul"}, binary},
      {"TrueDivide", {"truediv", "divide", "realdiv", "RealDiv"}, binary},
      {"FloorDivide", {"floordiv", "floor_div"}, binary},
      {"Mod", {"floormod"}, binary},
      {"Power", {"pow", "Pow"}, binary},
      {"Maximum", {"maximum", "Maximum"}, binary},
      {"Minimum", {"minimum", "Minimum"}, binary},
      {"Equal", {"equal"}, binary},
      {"NotEqual", {"not_equal"}, binary},
      {"Greater", {"greater"}, binary},
      {"GreaterEqual", {"greater_equal"}, binary},
      {"Less", {"less"}, binary},
      {"LessEqual", {"less_equal"}, binary},
      {"LogicalAnd", {"logical_and"}, binary},
      {"LogicalOr", {"logical_or"}, binary},
      {"LogicalNot", {"logical_not"}},
      {"Where", {"where"}, {"x", "y"}},
      {"Matmul", {"matmul"}, {"b"}},
      {"Absolute", {"abs", "Abs"}},
      {"Negative", {"negative", "Neg"}},
      {"Exp", {"exp", "Exp"}},
      {"Log", {"log", "Log"}},
      {"Sqrt", {"sqrt", "Sqrt"}},
      {"Rsqrt", {"rsqrt", "Rsqrt"}},
      {"Square", {"square", "Square"}},
      {"Sin", {"sin", "Sin"}},
      {"Cos", {"cos", "Cos"}},
      {"Erf", {"erf", "Erf"}},
      {"Floor", {"floor", "Floor"}},
      {"Tanh", {"tanh", "Tanh"}},
      {"Sigmoid", {"sigmoid", "Sigmoid"}},
      {"Relu", {"relu", "Relu"}},
      {"Relu6", {"relu6", "Relu6"}},
      {"Elu", {"elu", "Elu"}},
      {"Selu", {"selu", "Selu"}},
      {"Softplus", {"softplus", "Softplus"}},
      {"Silu", {"silu", "swish"}},
      {"Gelu", {"gelu"}, {}, {{"approximate", "approximate", false}}},
      {"LeakyRelu", {"leaky_relu"}, {}, {{"alpha", "negative_slope", 0.2}}},
      {"Softmax", {"softmax", "Softmax"}, {}, last_axis},
      {"LogSoftmax", {"log_softmax"}, {}, last_axis},
      {"StopGradient", {"stop_gradient", "StopGradient"}},
      {"Cast", {"cast"}, {}, {{"dtype", "dtype"}}},
      {"Clip", {"clip_by_value"}, {}, {{"clip_value_min", "x_min"}, {"clip_value_max", "x_max"}}},
      {"Mean", {"reduce_mean", "Mean"}, {}, reduction},
      {"Sum", {"reduce_sum", "Sum"}, {}, reduction},
      {"Max", {"reduce_max", "Max"}, {}, reduction},
      {"Min", {"reduce_min", "Min"}, {}, reduction},
      {"Std", {"reduce_std"}, {}, reduction},
      {"Var", {"reduce_variance"}, {}, reduction},
      {"Reshape", {"reshape", "Reshape"}, {}, {{"shape", "newshape"}}},
      {"ExpandDims", {"expand_dims", "ExpandDims"}, {}, {{"axis", "axis"}}},
      {"Squeeze", {"squeeze"}, {}, {{"axis", "axis"}}},
      {"Transpose", {"transpose", "Transpose"}, {}, {{"perm", "axes"}}},
      {"Tile", {"tile"}, {}, {{"multiples", "repeats"}}},
      {"Concatenate", {"concat", "ConcatV2"}, {}, first_axis},
      {"Stack", {"stack"}, {}, first_axis},
      {"Split", {"split"}, {}, {{"num_or_size_splits", "indices_or_sections"}, {"axis", "axis", 0}}},
      {"GetItem", {"getitem"}, {"slice_spec"}},
  };
}

const Function& find_function(std::string_view full_name) {
  static const std::vector<Function> functions = make_functions();
  // Other modules, such as tf.sparse and tf.strings, use the same names for other things.
  const std::size_t start = full_name.rfind('.') + 1;
  if (is_any_of(full_name.substr(0, start),
                {"", "math.", "nn.", "linalg.", "compat.v1.", "__operators__."})) {
    for (const Function& function : functions) {
      if (std::ranges::count(function.names, full_name.substr(start)) > 0) return function;
    }
  }
  refuse("the TensorFlow operation '{}' is not supported", full_name.substr(0, 100));
}

bool is_tensor(const Config& config) { return config["class_name"] == "__keras_tensor__"; }

bool holds_tensor(const Config& config) {
  return std::ranges::any_of(leaves_of(config), [](const Config* leaf) { return is_tensor(*leaf); });
}

/// Keras 2 writes a constant tensor as nested lists.
Config operand(const Config& value) {
  if (!value.is_list() || holds_tensor(value)) return value;
  const bool whole = std::ranges::all_of(leaves_of(value), [](const Config* leaf) { return leaf->is_int(); });
  return serialized("__numpy__", Object{{"value", value}, {"dtype", whole ? "int32" : "float32"}});
}

Config index(const Config& spec) {
  if (holds_tensor(spec)) refuse("an index that is a tensor is not supported");
  if (is_dict(spec)) return serialized("__slice__", spec);
  if (spec["class_name"] == "__ellipsis__") return serialized("__ellipsis__", Object{});
  if (!spec.is_list()) return spec;
  List parts;
  for (const Config& part : spec.as_list()) parts.push_back(index(part));
  return parts;
}

/// TensorFlow is given the parts' sizes, and Keras the places between them.
Config split_points(const List& sizes) {
  List points;
  std::int64_t point = 0;
  for (std::size_t i = 0; i + 1 < sizes.size(); ++i) {
    if (sizes[i].as_int() < 0 || sizes[i].as_int() > 1 << 30)
      refuse("a split into sizes {} is not supported", to_string(sizes));
    points.emplace_back(point += sizes[i].as_int());
  }
  return points;
}

/// A graph op's inputs go by position, and the constants among them are kept in its config.
OldCall graph_op_call(const Function& function, const Config& config, const Config& tensors) {
  List inputs = tensors.is_list() ? tensors.as_list() : List{tensors};
  for (std::size_t i = 0; i <= inputs.size(); ++i) {
    const Config& constant = config["constants"][std::to_string(i)];
    if (!constant.is_null()) inputs.insert(inputs.begin() + static_cast<std::ptrdiff_t>(i), constant);
  }
  std::vector<const char*> names = function.operands;
  for (const Option& option : function.options) names.push_back(option.in_tf);
  if (config["node_def"]["op"] == "ConcatV2" && inputs.size() > 1)
    inputs = {List(inputs.begin(), inputs.end() - 1), inputs.back()};
  if (inputs.empty() || inputs.size() > names.size() + 1) refuse("it is given {} inputs", inputs.size());

  OldCall call{inputs[0], Options()};
  for (std::size_t i = 1; i < inputs.size(); ++i) call.keywords.set(names[i - 1], inputs[i]);
  const Config& attributes = config["node_def"]["attr"];
  if (attributes["keep_dims"]["b"] == true) call.keywords.set("keepdims", true);
  if (attributes["data_format"]["s"] == "TkNIVw==") call.keywords.set("data_format", "NCHW");  // in base64
  return call;
}

}  // namespace

bool is_tf_operation(const Config& object) {
  return is_any_of(object["class_name"].as_string(), {"TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer"});
}

Operation upgrade_tf_operation(const Config& object, const OldCall& recorded) {
  const Config& old = object["config"];
  const bool graph_op = object["class_name"] == "TensorFlowOpLayer";
  const std::string& name = (graph_op ? old["node_def"]["op"] : old["function"]).as_string();
  const Function& function = find_function(name);
  auto [first, keywords] = graph_op ? graph_op_call(function, old, recorded.first) : recorded;
  std::string keras_class = function.keras_class;

  List arguments{operand(first)};
  for (const char* key : function.operands) {
    if (!keywords.has(key) && keras_class != "GetItem")
      refuse("'{}' without '{}' is not supported", name, key);
    arguments.push_back(keras_class == "GetItem" ? index(keywords.take(key)) : operand(keywords.take(key)));
  }
  Options options(Object{{"name", upgrade_name(object["name"])}});
  for (const Option& option : function.options) {
    const Config value = keywords.take(option.in_tf);
    if (holds_tensor(value)) refuse("'{}' with a tensor for '{}' is not supported", name, option.in_tf);
    options.set(option.in_keras, value.is_null() ? option.fallback : value);
  }
  if (options["indices_or_sections"].is_list())
    options.set("indices_or_sections", split_points(options["indices_or_sections"].as_list()));
  if (keras_class == "Matmul" && (keywords["transpose_a"] == true || keywords["transpose_b"] == true)) {
    keras_class = "Einsum";
    options.set("subscripts",
                fmt::format("...{},...{}->...ik", keywords.take("transpose_a") == true ? "ji" : "ij",
                            keywords.take("transpose_b") == true ? "kj" : "jk"));
  }
  for (const auto& [key, value] : keywords.config().as_object()) {
    if (key != "name" && !value.is_null() && value != false && !(key == "data_format" && value == "NHWC"))
      refuse("'{}' with {} {} is not supported", name, key, to_string(value));
  }

  Config operation = serialized(keras_class, options.config());
  operation.set("module", "keras.src.ops");
  return {operation, Object{{"args", arguments}, {"kwargs", Object{}}}};
}

}  // namespace octavo::legacy
