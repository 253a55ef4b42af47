#pragma once

#include <functional>

#include "octavo/model.h"

namespace octavo {

/// Appends to a batch the sample weights that the options' class weights ask for. Null if they ask for none.
std::function<Tensors(Tensors)> class_weigher(const Model& model, const Data& data,
                                              const FitOptions& options);

}  // namespace octavo
