#include "cli/model_output.h"

#include "base/fail.h"
#include "base/notice.h"
#include "io/files.h"
#include "keras/vocabularies.h"
#include "nn/network.h"

namespace octavo::cli {

bool is_for_weights(const std::string& out) { return out.ends_with(".h5"); }

void require_model_output(const std::string& out) {
  if (!out.ends_with(".keras") && !is_for_weights(out))
    refuse("cannot write '{}': the name must end in .keras, or for weights alone in .weights.h5 or .h5", out);
  require_writable(out);
}

void check_model_output(const Model& model, const std::string& out) {
  if (!is_for_weights(out)) return;
  if (!out.ends_with(".weights.h5")) {
    if (is_traced(model)) refuse("cannot write '{}': a traced model's weights go in a .weights.h5 file", out);
    notice(fmt::format("{} gets the weights alone; for the whole model, name a .keras file", out));
  }
  if (!Network::of(model).preprocessing.is_null() || !vocabulary_files(model).empty()) {
    notice(
        fmt::format("{} cannot hold how the model reads raw data, such as its vocabulary and class names; to "
                    "keep that, name a .keras file",
                    out));
  }
}

void write_model_output(const Model& model, const std::string& out) {
  is_for_weights(out) ? model.save_weights(out) : model.save(out);
}

}  // namespace octavo::cli
