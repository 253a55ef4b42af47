#pragma once

// Images whose pixels are classes, as a model's targets.

#include "octavo/losses.h"
#include "preprocess/input_step.h"

namespace octavo {

/// Rows of (height, width) have one channel, unless the loss says that their last axis has the classes.
bool has_class_axis(const Shape& output, const LossTargets& loss);
/// Whether each pixel has one of the classes, whatever the images look like.
bool picks_one_class(const LossTargets& loss);

/// From an encoded mask to the row that the loss takes: the classes' numbers, a vector with a 1 for each
/// pixel, or 0 and 1 where the output has one channel. `output` is the shape of the output's rows.
FieldStep mask_step(const TargetRecipe& recipe, const Shape& output, const LossTargets& loss);

}  // namespace octavo
