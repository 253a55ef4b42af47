#include "cli/plan.h"

#include <fmt/core.h>

#include "base/text.h"
#include "engine/cpu/parallel.h"
#include "nn/network.h"
#include "octavo/interop.h"
#include "preprocess/file_rows.h"
#include "preprocess/preprocessing.h"
#include "train/batches.h"

namespace octavo::cli {
namespace {

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string describe_device(const Strategy& strategy) {
  const Device& device = strategy.devices()[0];
  std::string text = fmt::format("{} ({}), {}", device.name(), device.model(),
                                 counted(strategy.num_replicas_in_sync(), "replica"));
  if (strategy.num_processes() > 1) text += fmt::format(" in {} processes", strategy.num_processes());
  if (device == Device()) text += ", " + counted(cpu::thread_count(), "thread");
  return text;
}

std::string describe_rows(const Data& data) {
  if (data.files && data.files->has_windows()) return counted(data.files->count_rows_in_order(), "window");
  return holds_arrays(data) ? counted(data.x[0].dim(0), "row") : "streamed rows";
}

std::string describe_validation(const TrainCommand& command, const Data& held_out) {
  if (held_out.empty()) return "none";
  const std::string rows = describe_rows(held_out);
  if (!command.validation.path.empty()) return fmt::format("{} of {}", rows, command.validation.path);
  return rows +
         (command.fit.validation_split > 0 ? " from the end of the data" : " of the test split, only shown");
}

std::string describe_input(const InputRecipe& input) {
  std::string kind = input.kind;
  std::ranges::replace(kind, '_', ' ');
  std::string text =
      fmt::format("{}: {} of shape {}", join_first(input.fields), kind, to_string(input.shape));
  if (input.is_text()) text += ", with a vocabulary of " + counted(std::ssize(input.vocabulary), "word");
  if (!input.missing_values.empty()) text += ", with missing cells filled";
  if (input.scale != 1) text += fmt::format(", scaled by {:.4g}", input.scale);
  return text;
}

std::string describe_target(const TargetRecipe& target) {
  if (target.decoding) return describe_input(*target.decoding);
  const std::string fields = join_first(target.fields);
  if (!target.classifies) return fields + ": numbers";
  if (target.class_names.empty()) return fields + ": the classes' numbers";
  return fmt::format("{}: {} classes ({})", fields, target.class_names.size(),
                     join_first(target.class_names));
}

std::string describe_arrays(const ir::Types& types, const std::vector<std::string>& names) {
  std::vector<std::string> arrays;
  for (const ir::Type& type : types)
    arrays.push_back(
        fmt::format("{} of shape {}", to_string(type.dtype), to_string(subvector(type.shape, 1))));
  return (names.empty() ? "" : join(names) + ": ") + join(arrays);
}

std::string describe_weights(const Model& model) {
  std::int64_t trainable = 0;
  for (const Variable& weight : model.trainable_variables()) trainable += element_count(weight.shape());
  return fmt::format("{} of {} are trainable; {} at a rate of {:.4g}", with_commas(trainable),
                     with_commas(model.count_params()), model.optimizer().class_name(),
                     model.optimizer().learning_rate().item());
}

}  // namespace

std::string describe_plan(const TrainCommand& command, const FitState& fit) {
  std::string lines;
  const auto add = [&](std::string_view label, const std::string& text) {
    lines += fmt::format("{:<12}{}\n", label, text);
  };
  const Data& data = fit.training_data;
  add("Device", describe_device(fit.model.strategy()));
  add("Data",
      fmt::format("{} of {}, {}, in batches of {}", describe_rows(data), command.data.path,
                  shuffles(fit.model, fit.options) ? "shuffled" : "in order", fit.options.batch_size));
  const Preprocessing learned = read_preprocessing(Network::of(fit.model).preprocessing);
  if (data.files && !learned.inputs.empty() && !learned.targets.empty()) {
    for (const InputRecipe& input : learned.inputs) add("Input", describe_input(input));
    for (const TargetRecipe& target : learned.targets) add("Target", describe_target(target));
    if (learned.window > 0)
      add("Windows", fmt::format("{} as input, and the labels of the next {} as target",
                                 counted(learned.window, "step"), counted(learned.horizon, "step")));
  } else {
    const ir::Types types = types_in_batch(fit.model, data, true);

    const double scale =
        learned.arrays.scale.value_or(learned.inputs.size() == 1 ? learned.inputs[0].scale : 1);
    add("Input", describe_arrays(input_parts(fit.model, types), learned.arrays.inputs) +
                     (scale == 1 ? "" : fmt::format(", scaled by {:.4g}", scale)));
    add("Target", describe_arrays(target_parts(fit.model, types), learned.arrays.targets));
  }
  add("Validation", describe_validation(command, fit.validation_data));
  add("Weights", describe_weights(fit.model));
  return lines;
}

}  // namespace octavo::cli
