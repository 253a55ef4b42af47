#pragma once

#include <optional>
#include <string>

#include "engine/cpu/kernels/conv/convolution.h"
#include "engine/cpu/kernels/conv/transform.h"

namespace octavo::cpu::conv {

enum class Algorithm { spectral, gathered, patches, depthwise };

/// One of Octavo's own ways to run a convolution.
struct Method {
  Algorithm algorithm = Algorithm::spectral;
  Schemes schemes{};
};

/// The method that should be fastest, judging by the shapes, or nothing if oneDNN should be.
std::optional<Method> choose_method(const Convolution& convolution);

Kernel make_convolution(const Convolution& convolution, const Method& method);

/// Such as "winograd 6/8 x fourier 14/16": the outputs and the points of a tile along each axis.
std::string to_string(const Method& method);

}  // namespace octavo::cpu::conv
