#pragma once

// The way of strings through a model, from its inputs to the layers that turn them into numbers.

#include <functional>

#include "nn/layer_call.h"

namespace octavo {

/// A trace holds no strings. Zeros of this type take their place, for the sake of their shape.
constexpr DType traced_dtype(DType dtype) { return dtype == DType::string ? int32 : dtype; }

/// Refuses a call whose layer does not take the strings, or the numbers, that it is given.
void check_string_inputs(const detail::LayerCall& call);

/// Whether the layer only moves its inputs' elements around, and so serves for strings too.
bool only_rearranges(const Layer& layer);
/// Lets `rearrange` move the strings' positions, and fetches the strings from those.
Tensors rearrange_strings(const Tensors& strings, const std::function<Tensors(const Tensors&)>& rearrange);

}  // namespace octavo
