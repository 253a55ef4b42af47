#include "base/fail.h"
#include "base/notice.h"
#include "cli/commands.h"
#include "cli/model_output.h"
#include "nn/network.h"
#include "nn/traced/recording.h"

namespace octavo::cli {
namespace {

/// The outputs do not depend on how the model was compiled, so that need not be supported.
Model load_as_much_as_possible(const ModelFlags& flags) {
  try {
    return load_model(flags.path, {.weights = flags.weights});
  } catch (const InvalidInput& error) {
    Model uncompiled = flags.load_uncompiled();
    notice(fmt::format("the model is saved uncompiled, because of {}", error.what()));
    return uncompiled;
  }
}

/// A traced model's steps bring optimizers of their own, which it keeps even when it is not compiled.
Model load_for_inference(const ModelFlags& flags) {
  Model model = flags.load_uncompiled();
  if (!is_traced(model)) return model;
  Recording& recording = *Network::of(model).recording;
  if (recording.traced["inference"].is_null())
    refuse("{}: only its steps were traced; give it a `call`, and predict with it in Python before saving",
           flags.path);
  recording.traced.set("steps", Config());
  std::erase_if(recording.state,
                [](const SavedWeight& other) { return other.path.find("optimizer") != std::string::npos; });
  return model;
}

}  // namespace

void ConvertCommand::run() const {
  require_model_output(out);
  RunFiles files = files_of(model);
  files.writes("--out", out);
  files.require_distinct();
  const Model loaded = for_inference ? load_for_inference(model) : load_as_much_as_possible(model);
  check_model_output(loaded, out);
  write_model_output(loaded, out);
}

}  // namespace octavo::cli
