// Hands convolutions to Octavo's own algorithms where those should win, along with their neighbours.

#include <algorithm>

#include "engine/cpu/kernels/conv/method.h"
#include "engine/cpu/kernels/conv/ops.h"
#include "engine/cpu/kernels/conv/pixels.h"
#include "engine/cpu/passes/ceilings.h"
#include "engine/cpu/passes/prepare.h"
#include "ir/build.h"
#include "ir/passes/simplify.h"
#include "ir/rewrite.h"

namespace octavo::cpu {
namespace {

using namespace conv;

using ir::Node;
using ir::Value;
using ir::Values;
using Replacement = std::optional<Values>;

bool is_convolution(const Node& node) { return forward_conv_of(node).has_value(); }

/// The forward pass without neighbours, which is the same for a convolution and both its gradients.
FusedConvAttributes attributes_of(const Node& node) {
  const ir::ForwardConv conv = *forward_conv_of(node);
  return {.conv = conv.attributes,
          .image = conv.image,
          .kernel = conv.kernel,
          .arithmetic = static_cast<std::int64_t>(arithmetic_of(node))};
}

bool has_method(const FusedConvAttributes& attributes) {
  return choose_method(convolution_of(attributes)).has_value();
}

/// Whether a pool's windows lie side by side, unpadded, and its choices are bytes.
bool is_plain_pool(const ir::PoolAttributes& pool) {
  const Ints no_padding(pool.window.size(), 0);
  const std::int64_t taps = element_count(pool.window);
  return pool.strides == pool.window && pool.low == no_padding && pool.high == no_padding && taps > 1 &&
         ir::choice_type(taps) == uint8;
}

/// Adds zeros around an image, given for each of its axes, to a convolution's own padding if it can.
bool take_padding(ir::ConvAttributes& conv, const Shape& kernel, const ir::PadAttributes& pad) {
  if (pad.step != Ints(pad.step.size(), 1)) return false;
  if (pad.low.front() != 0 || pad.high.front() != 0 || pad.low.back() != 0 || pad.high.back() != 0)
    return false;
  for (std::size_t i = 0; i < conv.low.size(); ++i) {
    conv.low[i] += pad.low[i + 1];
    conv.high[i] += pad.high[i + 1];
    // The fastest methods need every window to meet the image.
    if (std::max(conv.low[i], conv.high[i]) > (kernel[i] - 1) * conv.dilations[i]) return false;
  }
  return true;
}

/// Folds a pad before a convolution into it, and the slice after its gradient into that.
Replacement with_padding(const Node& node, ir::Rewriter& to) {
  if (node.inputs.empty()) return std::nullopt;
  const Node& before = *node.inputs[0].node;
  if (const auto* slice = node.as(ir::slice_op); slice != nullptr && before.is(ir::conv_input_gradient_op)) {
    FusedConvAttributes forward = attributes_of(before);
    ir::PadAttributes pad{slice->start, forward.image, slice->step};
    for (std::size_t i = 0; i < pad.high.size(); ++i) pad.high[i] -= slice->stop[i];
    if (node.types[0].size() == 0 || !take_padding(forward.conv, forward.kernel, pad)) return std::nullopt;
    to.graph().scope = before.scope;
    return to.graph().add(ir::conv_input_gradient_op, to[before.inputs],
                          {forward.conv, node.result().shape()});
  }
  if (!before.is(ir::pad_op) || !(node.is(ir::conv_op) || node.is(ir::conv_kernel_gradient_op)))
    return std::nullopt;
  FusedConvAttributes forward = attributes_of(node);
  if (before.inputs[0].type().size() == 0 ||
      !take_padding(forward.conv, forward.kernel, *before.as(ir::pad_op)))
    return std::nullopt;
  const Values inputs{to[before.inputs[0]], to[node.inputs[1]]};
  if (node.is(ir::conv_op)) return to.graph().add(ir::conv_op, inputs, forward.conv);
  return to.graph().add(ir::conv_kernel_gradient_op, inputs, {forward.conv, forward.kernel});
}

/// A convolution that looks at one pixel at a time is a matmul.
Replacement as_matmul(const Node& node, ir::Rewriter& to) {
  if (!is_convolution(node)) return std::nullopt;
  const Geometry g = convolution_of(attributes_of(node)).geometry;
  const auto is_identity = [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.input == axis.output;
  };
  if (g.groups > 1 || !is_identity(g.depth) || !is_identity(g.height) || !is_identity(g.width))
    return std::nullopt;
  const auto matrix = [&](Value x) {
    return reshape(to[x], {element_count(subvector(x.shape(), 0, x.rank() - 1)), x.dim(-1)});
  };
  const Value a = matrix(node.inputs[0]), b = matrix(node.inputs[1]);
  return Values{
      reshape(matmul(a, b, node.is(ir::conv_kernel_gradient_op), node.is(ir::conv_input_gradient_op)),
              node.result().shape())};
}

/// Where each channel has several filters of its own, each filter gets a copy of its channel.
Replacement as_depthwise(const Node& node, ir::Rewriter& to) {
  if (!is_convolution(node)) return std::nullopt;
  const Geometry g = convolution_of(attributes_of(node)).geometry;
  if (!g.is_flat() || g.groups == 1 || g.groups != g.channels || g.filters <= g.channels) return std::nullopt;
  const Shape image = attributes_of(node).image, pixels = subvector(image, 0, std::ssize(image) - 1);
  const Shape copies = joined(image, Shape{g.filters / g.channels}),
              widened = joined(pixels, Shape{g.filters});
  ir::ConvAttributes conv = attributes_of(node).conv;
  conv.groups = g.filters;
  Values inputs = to[node.inputs];
  if (node.is(ir::conv_input_gradient_op)) {
    const Value for_copies = ir::apply(ir::conv_input_gradient_op, inputs, {conv, widened});
    return Values{sum(reshape(for_copies, copies), {std::ssize(image)})};
  }
  inputs[0] = reshape(broadcast(inputs[0], copies, index_range(0, std::ssize(image))), widened);
  if (node.is(ir::conv_op)) return to.graph().add(ir::conv_op, inputs, conv);
  return to.graph().add(ir::conv_kernel_gradient_op, inputs, {conv, node.result().shape()});
}

class Fuser {
 public:
  explicit Fuser(const ir::Graph& graph) : readers_(find_readers(graph)) {}

  Replacement replace(const Node& node, ir::Rewriter& to) {
    if (node.is(ir::conv_input_gradient_op) || node.is(ir::conv_kernel_gradient_op))
      return fuse_gradients(node, to);
    if (node.is(ir::conv_op)) {
      if (!has_method(attributes_of(node))) return std::nullopt;
      return to.graph().add(fused_conv_op, to[node.inputs], attributes_of(node));
    }
    if (node.inputs.empty() || readers_.at(node.inputs[0]).size() > 1) return std::nullopt;
    const Node& before = *to[node.inputs[0]].node;
    return before.is(fused_conv_op) ? absorb(before, node, to) : std::nullopt;
  }

 private:
  /// Makes `node` the last stage of a forward convolution that is already in the new graph.
  static Replacement absorb(const Node& fused, const Node& node, ir::Rewriter& to) {
    FusedConvAttributes attributes = *fused.as(fused_conv_op);
    const Convolution c = convolution_of(attributes);
    if (c.is_backward() || c.pooled()) return std::nullopt;
    Values inputs = fused.inputs;

    if (const std::optional<double> ceiling = ceiling_of(node); ceiling && c.relu) {
      attributes.ceiling = std::min(attributes.ceiling, *ceiling);
    } else if (c.bias && node.is(ir::relu_op)) {
      attributes.relu = true;
    } else if (!c.bias && node.is(ir::add_op) && per_channel_vector(node.inputs[1])) {
      attributes.bias = true;
      inputs.push_back(to[per_channel_vector(node.inputs[1])]);
    } else if (!c.bias && (node.is(ir::max_pool_op) || node.is(ir::max_pool_with_argmax_op))) {
      const auto& pool = node.attributes.get<ir::PoolAttributes>();
      attributes.pool = pool.window;
      if (!is_plain_pool(pool) || !has_method(attributes)) return std::nullopt;
    } else {
      return std::nullopt;
    }
    to.graph().scope = fused.scope;
    return to.graph().add(fused_conv_op, inputs, attributes);
  }

  static Value cotangent_of(const Node& gradient) {
    return gradient.inputs[gradient.is(ir::conv_kernel_gradient_op) ? 1 : 0];
  }

  /// The same convolution's other gradient, if it comes later but could be computed now.
  const Node* find_sibling(const Node& node) const {
    const ir::Op& other =
        node.is(ir::conv_input_gradient_op) ? ir::conv_kernel_gradient_op : ir::conv_input_gradient_op;
    for (const Node* reader : readers_.at(cotangent_of(node))) {
      if (reader == nullptr || !reader->is(other) || reader->id < node.id) continue;
      if (done_.contains(reader->result())) continue;
      const bool ready = std::ranges::all_of(reader->inputs, [&](Value x) { return x.node->id < node.id; });
      if (ready && cotangent_of(*reader) == cotangent_of(node) &&
          attributes_of(*reader) == attributes_of(node)) {
        return reader;
      }
    }
    return nullptr;
  }

  Replacement fuse_gradients(const Node& node, ir::Rewriter& to) {
    if (done_.contains(node.result())) return Values{done_[node.result()]};
    const Node *for_image = &node, *for_kernel = find_sibling(node);
    if (node.is(ir::conv_kernel_gradient_op)) std::swap(for_image, for_kernel);
    FusedConvAttributes attributes = attributes_of(node);
    Values inputs{cotangent_of(node)};
    if (for_kernel != nullptr) {
      attributes.for_kernel = true;
      inputs.push_back(for_kernel->inputs[0]);
    }
    if (for_image != nullptr) {
      attributes.for_image = true;
      inputs.push_back(for_image->inputs[1]);
    }
    if (!has_method(attributes)) return std::nullopt;
    const Node& unpool = *inputs[0].node;
    if (const auto* unpooling = unpool.as(ir::unpool_op);
        unpooling != nullptr && is_plain_pool(unpooling->pool)) {
      FusedConvAttributes pooled = attributes;
      pooled.pool = unpooling->pool.window;
      if (has_method(pooled)) {
        attributes = pooled;
        inputs[0] = unpool.inputs[0];
        inputs.push_back(unpool.inputs[1]);
      }
    }
    const Values results = to.graph().add(fused_conv_op, to[inputs], attributes);
    if (for_image != nullptr) done_[for_image->result()] = results.front();
    if (for_kernel != nullptr) done_[for_kernel->result()] = results.back();
    return Values{done_[node.result()]};
  }

  ir::ValueMap<std::vector<const Node*>> readers_;
  ir::ValueMap<Value> done_;  // gradients in the new graph
};

}  // namespace

ir::Body fuse_convs(const ir::Graph& graph) {
  const auto is_conv_or_pool = [](const Node& node) {
    return is_convolution(node) || node.is(ir::max_pool_op) || node.is(ir::max_pool_gradient_op);
  };
  if (std::ranges::none_of(graph.nodes(), is_conv_or_pool)) return rewrite(graph, {});
  const ir::Body unpadded = ir::simplify(*rewrite(graph, with_padding));
  const ir::Body shrunk = shrink_around_pools(*rewrite(*rewrite(*unpadded, as_depthwise), as_matmul));
  Fuser fuser(*shrunk);
  return rewrite(*shrunk, [&](const Node& node, ir::Rewriter& to) { return fuser.replace(node, to); });
}

}  // namespace octavo::cpu
