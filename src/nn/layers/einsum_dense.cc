#include "octavo/layers/einsum_dense.h"

#include <map>

#include "base/fail.h"
#include "nn/factories.h"
#include "nn/layers/common.h"
#include "nn/layers/projection.h"
#include "octavo/einsum.h"

namespace octavo {
namespace {

/// The letters of an equation's three terms, without the dots.
struct Terms {
  explicit Terms(const std::string& equation) {
    const std::size_t comma = equation.find(','), arrow = equation.find("->");
    if (arrow == std::string::npos || comma > arrow)
      refuse("equation '{}' is not of the form 'abc,cd->abd'", equation);
    input = equation.substr(0, comma);
    kernel = equation.substr(comma + 1, arrow - comma - 1);
    output = equation.substr(arrow + 2);
    dots_first = input.starts_with("...");
    std::erase(input, '.');
    std::erase(output, '.');
  }
  std::string input, kernel, output;
  bool dots_first;
};

struct EinsumDenseDefinition : LayerDefinition, EinsumDenseOptions {
  explicit EinsumDenseDefinition(std::string given = {}, Sizes shape = {},
                                 const EinsumDenseOptions& options = {})
      : EinsumDenseOptions(options), equation(std::move(given)), output_shape(std::move(shape.items)) {}
  std::string class_name() const override { return "EinsumDense"; }
  void describe(Fields& field) override {
    field("output_shape", output_shape);
    field("equation", equation);
    describe_activation(field, "activation", activation);
    field("bias_axes", bias_axes);
    describe_weight(field, "kernel", kernel_initializer, kernel_regularizer, kernel_constraint);
    describe_weight(field, "bias", bias_initializer, bias_regularizer, bias_constraint);
  }

  std::map<char, std::int64_t> sizes_of(const Terms& terms, const Shape& input) const {
    const std::int64_t unnamed = std::ssize(input) - std::ssize(terms.input);
    if (unnamed < 0) refuse("equation '{}' does not fit shape {}", equation, to_string(input));
    std::map<char, std::int64_t> sizes;
    for (std::int64_t i = 0; i < std::ssize(terms.input); ++i)
      sizes[terms.input[i]] = input[terms.dots_first ? unnamed + i : i];
    const std::string listed =
        terms.dots_first && unnamed > 0 ? terms.output : terms.output.substr(terms.output.empty() ? 0 : 1);
    if (listed.size() != output_shape.size())
      refuse("output_shape {} does not fit equation '{}'", to_string(output_shape), equation);
    for (std::size_t i = 0; i < listed.size(); ++i) {
      const std::int64_t size = sizes.try_emplace(listed[i], output_shape[i]).first->second;
      if (output_shape[i] != none && size != output_shape[i])
        refuse("output_shape {} does not fit input {}", to_string(output_shape), to_string(input));
    }
    return sizes;
  }

  void build(const std::vector<Shape>& inputs) override {
    const Terms terms(equation);
    const std::map<char, std::int64_t> sizes = sizes_of(terms, inputs[0]);
    Shape kernel_shape, summed;
    for (const char axis : terms.kernel) {
      if (!sizes.contains(axis))
        refuse("the kernel's axis '{}' is in neither the input nor the output", axis);
      kernel_shape.push_back(sizes.at(axis));
      if (terms.output.find(axis) == std::string::npos)
        summed.push_back(std::max<std::int64_t>(sizes.at(axis), 1));
    }
    kernel = add_weight("kernel", kernel_shape, with_fan_in(kernel_initializer, element_count(summed)),
                        {.regularizer = kernel_regularizer, .constraint = kernel_constraint});
    if (!bias_axes) return;
    if (bias_axes->empty() || bias_axes->find_first_not_of(terms.output) != std::string::npos)
      refuse("bias_axes '{}' are not among the output's, '{}'", *bias_axes, terms.output);
    Shape bias_shape;
    for (const char axis : terms.output.substr(terms.output.find_first_of(*bias_axes)))
      bias_shape.push_back(bias_axes->find(axis) != std::string::npos && sizes.contains(axis) ? sizes.at(axis)
                                                                                              : 1);
    if (!terms.dots_first) bias_shape.insert(bias_shape.end(), inputs[0].size() - terms.input.size(), 1);
    bias = add_weight("bias", bias_shape, bias_initializer,
                      {.regularizer = bias_regularizer, .constraint = bias_constraint});
  }

  Tensors call(const Tensors& inputs, const CallOptions&) override {
    const Tensor product = einsum(equation, {inputs[0], computed(kernel)});
    return {find_activation(activation)(bias_axes ? product + computed(bias) : product)};
  }

  std::string equation;
  Shape output_shape;
  Variable kernel, bias;
};

}  // namespace

Factories einsum_layer_classes() { return factories<EinsumDenseDefinition>(); }

EinsumDense::EinsumDense(const std::string& equation, const Sizes& output_shape,
                         const EinsumDenseOptions& options)
    : Layer(EinsumDenseDefinition(equation, output_shape, options), options.name) {}

}  // namespace octavo
