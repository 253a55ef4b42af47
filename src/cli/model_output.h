#pragma once

// The file that --out names in `train` and `convert`: a whole model, or its weights alone.

#include <string>

#include "octavo/model.h"

namespace octavo::cli {

bool is_for_weights(const std::string& out);

/// Refuses a name that stands for no format, and a place that cannot be written.
void require_model_output(const std::string& out);
/// Refuses a format that cannot hold this model's weights, and says what else the format leaves out.
void check_model_output(const Model& model, const std::string& out);
void write_model_output(const Model& model, const std::string& out);

}  // namespace octavo::cli
