// A model that comes from a running Keras, whose variables cross one by one and not in a file.

#include "base/vectors.h"
#include "keras/json.h"
#include "keras/optimizer_layout.h"
#include "keras/read_model.h"
#include "keras/weights.h"
#include "nn/network.h"
#include "nn/optimizers/loss_scale.h"
#include "nn/traced/recording.h"
#include "octavo/interop.h"
#include "tensor/host.h"

namespace octavo {

Model parse_model(std::string_view config, std::string_view traced, bool compile) {
  return read_model(parse_json(config), {.compile = compile}, traced.empty() ? Config() : parse_json(traced));
}

void note_starting_weights(const Model& model) {
  Network::of(model).loaded_weights_checksum = checksum_of(model.get_weights());
}

void continue_from(const Model& model, const Model& earlier) {
  Network::of(model).loaded_weights_checksum = Network::of(earlier).loaded_weights_checksum;
  Network::of(model).preprocessing = Network::of(earlier).preprocessing;
}

bool has_recorded_steps(const Model& model) { return recorded_steps(model) != nullptr; }

Variables recorded_variables(const Model& model) {
  return is_traced(model) ? Network::of(model).recording->parts.weights : Variables();
}

Variables optimizer_variables(const Model& model, const Variables& trained) {
  const Optimizer optimizer = model.optimizer();
  if (!trained.empty()) optimizer.build(trained);
  const bool is_early_3 = legacy::Version(keras_version_for(model)).is_early_3;
  return joined(loss_scale_variables(optimizer),
                saved_state(optimizer.inner_optimizer(), trained, is_early_3, /*is_wrapped=*/false));
}

}  // namespace octavo
