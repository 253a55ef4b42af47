#pragma once

#include <optional>

#include "ir/graph.h"

namespace octavo::ir {

struct FusedAttention {
  Value result;
  Values scores;      // each value between the two products
  Values broadcasts;  // of scales and biases, which the attention op reads from before them
};

/// If a matmul weighs values by the softmax of another matmul, appends an attention op that gives the same
/// result. The scores may be scaled, biased, masked and cast, and the weights masked again, dropped out and
/// cast.
std::optional<FusedAttention> fuse_attention(const Node& product);

}  // namespace octavo::ir
