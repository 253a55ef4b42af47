// Takes the statistics of a large batch image by image, and joins them afterwards. Both moments then come
// from one pass, which can follow the convolution before it in a chain, and the row mask touches only the
// results.

#include <algorithm>

#include "engine/cpu/kernels/moments.h"
#include "engine/cpu/passes/prepare.h"
#include "ir/build.h"
#include "ir/passes/expand.h"
#include "ir/rewrite.h"

namespace octavo::cpu {
namespace {

std::int64_t pixels_of(ir::Value x) { return x.type().size() / (x.dim(0) * x.dim(-1)); }

bool has_many_pixels(ir::Value x) {
  constexpr std::int64_t least_floats = 1 << 16, least_pixels = 8;
  return x.rank() > 2 && x.type().size() >= least_floats && pixels_of(x) >= least_pixels;
}

std::optional<ir::Values> moments_by_image(const ir::Node& node, ir::Rewriter& to) {
  const auto* moments = node.as(ir::moments_op);
  if (moments == nullptr || !has_many_pixels(node.inputs[0]) || moments->axis != node.inputs[0].rank() - 1)
    return std::nullopt;
  const ir::Value x = to[node.inputs[0]], images = to[node.inputs[2]] / static_cast<double>(pixels_of(x));
  const auto over_images = [&](ir::Value each) {
    return to.graph().add(ir::moments_op, {each, to[node.inputs[1]], images}, {1, moments->synchronized});
  };
  const ir::Values within = to.graph().add(image_moments_op, {x}), between = over_images(within[0]);
  return ir::Values{between[0], between[1] + over_images(within[1])[0]};
}

std::optional<ir::Values> masked_sum_by_image(const ir::Node& node, ir::Rewriter& to) {
  const auto* total = node.as(ir::reduce_sum_op);
  if (total == nullptr || !has_many_pixels(node.inputs[0])) return std::nullopt;
  const ir::Node& select = *node.inputs[0].node;
  const std::int64_t last = node.inputs[0].rank() - 1;
  if (total->axes != index_range(0, last) || !select.is(ir::select_op) ||
      constant_value(select.inputs[2]) != 0)
    return std::nullopt;
  const ir::Node& mask = *select.inputs[0].node;
  if (!mask.is(ir::broadcast_op) || mask.as(ir::broadcast_op)->axes != Ints{0}) return std::nullopt;
  const ir::Value each = sum(to[select.inputs[1]], index_range(1, last));
  return ir::Values{sum(where(broadcast(to[mask.inputs[0]], each.shape(), {0}), each), {0})};
}

}  // namespace

ir::Body sum_by_image(const ir::Graph& graph) {
  const auto stays_closed = [](const ir::Node& node) { return !node.is(ir::batch_norm_op); };
  if (std::ranges::all_of(graph.nodes(), stays_closed)) return rewrite(graph, moments_by_image);
  return rewrite(*rewrite(*expand(graph, stays_closed), moments_by_image), masked_sum_by_image);
}

}  // namespace octavo::cpu
