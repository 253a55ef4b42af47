#include "train/report/confusion.h"

#include <algorithm>

#include "distribute/steps.h"
#include "nn/losses/common.h"
#include "nn/outputs.h"
#include "octavo/data_files.h"
#include "train/batches.h"
#include "train/trainer.h"

namespace octavo {
namespace {

/// Several binary outputs are several labels, not one class.
bool gives_one_class(const Model& model, std::size_t output) {
  const std::string loss = loss_of_output(model, output).class_name();
  const Shape& shape = model.outputs()[output].shape();
  if (shape.size() != 2) return false;
  return shape[1] == 1 ? loss.starts_with("Binary") || loss.ends_with("Hinge")
                       : loss.find("Categorical") != std::string::npos;
}

/// Above it, a lone score means the second class.
float threshold_of(const Loss& loss) {
  return loss.get_config()["from_logits"] == true || loss.class_name().ends_with("Hinge") ? 0 : 0.5F;
}

std::vector<std::int64_t> classes_in(const Tensor& rows, std::optional<float> threshold) {
  const std::vector<float> values = rows.to_vector();
  const std::int64_t width = rows.size() / rows.dim(0);
  std::vector<std::int64_t> classes;
  for (auto row = values.begin(); row != values.end(); row += width) {
    if (width > 1) {
      classes.push_back(std::max_element(row, row + width) - row);
    } else {
      classes.push_back(threshold ? *row > *threshold : static_cast<std::int64_t>(*row));
    }
  }
  return classes;
}

}  // namespace

std::vector<Confusion> count_confusions(const Model& model, const Data& data, std::int64_t batch_size,
                                        std::int64_t steps) {
  const std::vector<std::size_t> scored = scored_outputs(model);
  std::map<std::size_t, Confusion> by_target;
  for (std::size_t i = 0; i < scored.size(); ++i) {
    if (gives_one_class(model, scored[i]))
      by_target[i] = {model.output_names()[scored[i]], class_names(model, scored[i])};
  }
  if (by_target.empty()) return {};
  const Strategy& strategy = model.strategy();
  detail::Feed feed(replicas_of(strategy), batches_of(model, data, batch_size, true), false);
  while ((steps == 0 || feed.batches_in_pass() < steps) && feed.has_next()) {
    const Batch batch = feed.next();
    if (batch.values.size() < model.inputs().size() + scored.size())
      return {};  // a custom step may need no targets
    const std::vector<PerReplica> scores =
        run_on_batch(Access::state(Trainer::of(model)->predict_step), replicas_of(strategy), batch);
    for (auto& [i, confusion] : by_target) {
      const bool is_binary = model.outputs()[scored[i]].shape()[1] == 1;
      const auto truth = classes_in(strategy.gather(batch.values[model.inputs().size() + i], batch),
                                    is_binary ? std::optional(0.5F) : std::nullopt);
      const auto predicted = classes_in(strategy.gather(scores[scored[i]], batch),
                                        threshold_of(loss_of_output(model, scored[i])));
      for (std::size_t row = 0; row < truth.size(); ++row) {
        if (truth[row] >= 0) ++confusion.counts[{truth[row], predicted[row]}];
      }
    }
  }
  std::vector<Confusion> confusions;
  for (auto& [i, confusion] : by_target) confusions.push_back(std::move(confusion));
  return confusions;
}

}  // namespace octavo
