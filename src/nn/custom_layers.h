#pragma once

#include <memory>
#include <string>

#include "octavo/layer.h"

namespace octavo {

/// A default object of the layer class that a program registered under this name. Null if there is none,
/// whatever is built in.
std::shared_ptr<LayerDefinition> make_custom_layer(const std::string& name);

}  // namespace octavo
