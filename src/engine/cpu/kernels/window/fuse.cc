// Hands convolutions to Octavo's own algorithms where those should win, along with their neighbours.

#include <algorithm>

#include "engine/cpu/kernels/window/method.h"
#include "engine/cpu/kernels/window/ops.h"
#include "engine/cpu/kernels/window/pixels.h"
#include "engine/cpu/prepare.h"
#include "ir/build.h"
#include "ir/rewrite.h"

namespace octavo::cpu {
namespace {

using namespace window;
using ir::Attributes;
using ir::Node;
using ir::Value;
using ir::Values;
using Replacement = std::optional<Values>;

bool is_convolution(const Node& node) {
  return node.is("conv") || node.is("conv_input_gradient") || node.is("conv_kernel_gradient");
}

/// The same for a convolution and both its gradients.
Attributes attributes_of(const Node& node) {
  const Value image = node.is("conv_input_gradient") ? node.result() : node.inputs[0];
  const Value kernel = node.is("conv_kernel_gradient") ? node.result() : node.inputs[1];
  return convolution_attributes(image.shape(), kernel.shape(), node.attributes);
}

bool has_method(const Attributes& attributes) {
  return choose_method(convolution_of(attributes)).has_value();
}

/// Whether a pool's windows lie side by side, unpadded, and its choices are bytes.
bool is_plain_pool(const Attributes& pool) {
  const ir::Ints &window = pool.ints("window"), no_padding(window.size(), 0);
  const std::int64_t taps = element_count(window);
  return pool.ints("strides") == window && pool.ints("low") == no_padding &&
         pool.ints("high") == no_padding && taps > 1 && ir::choice_type(taps) == uint8;
}

/// A convolution that looks at one pixel at a time is a matrix product.
Replacement as_product(const Node& node, ir::Rewriter& to) {
  if (!is_convolution(node)) return std::nullopt;
  const Geometry g = convolution_of(attributes_of(node)).geometry;
  const auto is_identity = [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.input == axis.output;
  };
  if (g.groups > 1 || !is_identity(g.depth) || !is_identity(g.height) || !is_identity(g.width))
    return std::nullopt;
  const auto matrix = [&](Value x) {
    return reshape(to[x], {element_count(ir::part(x.shape(), 0, x.rank() - 1)), x.dim(-1)});
  };
  const Value a = matrix(node.inputs[0]), b = matrix(node.inputs[1]);
  return Values{reshape(matmul(a, b, node.is("conv_kernel_gradient"), node.is("conv_input_gradient")),
                        node.result().shape())};
}

/// Where each channel has several filters of its own, each filter gets a copy of its channel.
Replacement as_depthwise(const Node& node, ir::Rewriter& to) {
  if (!is_convolution(node)) return std::nullopt;
  const Geometry g = convolution_of(attributes_of(node)).geometry;
  if (!g.is_flat() || g.groups == 1 || g.groups != g.channels || g.filters <= g.channels) return std::nullopt;
  const Shape image = attributes_of(node).ints("image"), pixels = ir::part(image, 0, std::ssize(image) - 1);
  const Shape copies = ir::joined(image, Shape{g.filters / g.channels}),
              widened = ir::joined(pixels, Shape{g.filters});
  const Attributes attributes = node.attributes.with("groups", g.filters);
  Values inputs = to[node.inputs];
  if (node.is("conv_input_gradient")) {
    const Value for_copies = to.graph().add(*node.op, inputs, attributes.with("shape", widened))[0];
    return Values{sum(reshape(for_copies, copies), {std::ssize(image)})};
  }
  inputs[0] = reshape(broadcast(inputs[0], copies, ir::range(0, std::ssize(image))), widened);
  return to.graph().add(*node.op, inputs, attributes);
}

class Fuser {
 public:
  explicit Fuser(const ir::Graph& graph) : readers_(find_readers(graph)) {}

  Replacement replace(const Node& node, ir::Rewriter& to) {
    if (node.is("conv_input_gradient") || node.is("conv_kernel_gradient")) return fuse_gradients(node, to);
    if (node.is("conv")) {
      if (!has_method(attributes_of(node))) return std::nullopt;
      return to.graph().add(convolution_op(), to[node.inputs], attributes_of(node));
    }
    if (node.inputs.empty() || readers_.at(node.inputs[0]).size() > 1) return std::nullopt;
    const Node& before = *to[node.inputs[0]].node;
    return before.op == &convolution_op() ? absorb(before, node, to) : std::nullopt;
  }

 private:
  /// Makes `node` the last stage of a forward convolution that is already in the new graph.
  static Replacement absorb(const Node& fused, const Node& node, ir::Rewriter& to) {
    const Convolution c = convolution_of(fused.attributes);
    if (c.backwards() || c.pooled() || c.relu) return std::nullopt;
    Values inputs = fused.inputs;
    Attributes attributes = fused.attributes;
    if (c.bias && node.is("relu")) {
      attributes = attributes.with("relu", 1);
    } else if (!c.bias && node.is("add") && per_channel_vector(node.inputs[1])) {
      attributes = attributes.with("bias", 1);
      inputs.push_back(to[per_channel_vector(node.inputs[1])]);
    } else if (!c.bias && (node.is("max_pool") || node.op == &ir::choosing_pool_op()) &&
               is_plain_pool(node.attributes)) {
      attributes = attributes.with("pool", node.attributes.ints("window"));
      if (!has_method(attributes)) return std::nullopt;
    } else {
      return std::nullopt;
    }
    to.graph().scope = fused.scope;
    return to.graph().add(convolution_op(), inputs, attributes);
  }

  static Value cotangent_of(const Node& gradient) {
    return gradient.inputs[gradient.is("conv_kernel_gradient") ? 1 : 0];
  }

  /// The same convolution's other gradient, if it comes later but could be computed now.
  const Node* find_sibling(const Node& node) const {
    const char* const other = node.is("conv_input_gradient") ? "conv_kernel_gradient" : "conv_input_gradient";
    for (const Node* reader : readers_.at(cotangent_of(node))) {
      if (reader == nullptr || !reader->is(other) || reader->id < node.id) continue;
      if (done_.contains(reader->result())) continue;
      const bool ready = std::ranges::all_of(reader->inputs, [&](Value x) { return x.node->id < node.id; });
      if (ready && cotangent_of(*reader) == cotangent_of(node) &&
          attributes_of(*reader).items == attributes_of(node).items) {
        return reader;
      }
    }
    return nullptr;
  }

  Replacement fuse_gradients(const Node& node, ir::Rewriter& to) {
    if (done_.contains(node.result())) return Values{done_[node.result()]};
    const Node *for_image = &node, *for_kernel = find_sibling(node);
    if (node.is("conv_kernel_gradient")) std::swap(for_image, for_kernel);
    Attributes attributes = attributes_of(node);
    Values inputs{cotangent_of(node)};
    if (for_kernel != nullptr) {
      attributes = attributes.with("for_kernel", 1);
      inputs.push_back(for_kernel->inputs[0]);
    }
    if (for_image != nullptr) {
      attributes = attributes.with("for_image", 1);
      inputs.push_back(for_image->inputs[1]);
    }
    if (!has_method(attributes)) return std::nullopt;
    if (const Node& unpool = *inputs[0].node;
        unpool.op == &ir::unpool_op() && is_plain_pool(unpool.attributes)) {
      const Attributes pooled = attributes.with("pool", unpool.attributes.ints("window"));
      if (has_method(pooled)) {
        attributes = pooled;
        inputs[0] = unpool.inputs[0];
        inputs.push_back(unpool.inputs[1]);
      }
    }
    const Values results = to.graph().add(convolution_op(), to[inputs], attributes);
    if (for_image != nullptr) done_[for_image->result()] = results.front();
    if (for_kernel != nullptr) done_[for_kernel->result()] = results.back();
    return Values{done_[node.result()]};
  }

  ir::ValueMap<std::vector<const Node*>> readers_;
  ir::ValueMap<Value> done_;  // gradients in the new graph
};

}  // namespace

ir::Body fuse_windows(const ir::Graph& graph) {
  const auto has_window = [](const Node& node) {
    return node.attributes.has("low") && node.attributes.has("strides");
  };
  if (std::ranges::none_of(graph.nodes(), has_window)) return rewrite(graph, {});
  const ir::Body shrunk = shrink_around_pools(*rewrite(*rewrite(graph, as_depthwise), as_product));
  Fuser fuser(*shrunk);
  return rewrite(*shrunk, [&](const Node& node, ir::Rewriter& to) { return fuser.replace(node, to); });
}

}  // namespace octavo::cpu
