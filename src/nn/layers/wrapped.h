#pragma once

// For layers that have another layer, or a list of them, as an option.

#include <optional>

#include "octavo/layer.h"

namespace octavo {

/// Reading leaves it empty if the file has none, or one with a problem, which `field` has then noted.
void describe_layer(Fields& field, const std::string& key, std::optional<Layer>& layer);
void describe_layers(Fields& field, const std::string& key, std::vector<Layer>& layers);

/// Refuses an option that the file lacked.
const Layer& required_layer(const std::optional<Layer>& layer, const std::string& key);

/// A layer with the same options, and weights of its own.
Layer copy_layer(const Layer& layer, const std::string& name);

/// Makes a wrapped layer's weights, unless it has them already.
void build_layer(const Layer& layer, const Shape& input);

}  // namespace octavo
