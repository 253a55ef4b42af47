#pragma once

#include <limits>

namespace octavo::cpu {

/// The upper limit of a fused ReLU that has none. That of ReLU6 is 6.
inline constexpr float no_ceiling = std::numeric_limits<float>::infinity();

}  // namespace octavo::cpu
