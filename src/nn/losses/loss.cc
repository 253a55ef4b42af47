// What all losses share: weights, masks, reductions and names.

#include <map>

#include "base/fail.h"
#include "base/text.h"
#include "nn/losses/common.h"
#include "nn/serialization.h"
#include "octavo/ops.h"
#include "octavo/replica.h"
#include "tensor/shares.h"

namespace octavo {
namespace {

struct NoLossDefinition : LossDefinition {
  std::string class_name() const override { return "None"; }
  Tensor call(const Tensor&, const Tensor& y_pred) const override { return zeros({y_pred.dim(0)}); }
};

/// What the names "crossentropy" and "ce" mean. Keras has no class for it, so it is saved as its name.
struct CrossentropyByShape : LossDefinition {
  std::string class_name() const override { return "crossentropy"; }
  Tensor call(const Tensor& y_true, const Tensor& y_pred) const override {
    if (y_pred.dim(-1) == 1) return binary_crossentropy(y_true, y_pred);
    if (y_true.rank() < y_pred.rank() || y_true.dim(-1) == 1)
      return sparse_categorical_crossentropy(y_true, y_pred);
    return categorical_crossentropy(y_true, y_pred);
  }
};

std::shared_ptr<LossDefinition> loss_by_name(const std::string& name) {
  if (is_supplied(LossDefinition::family, name)) return make_by_name<LossDefinition>(name);
  if (lowercase(name) == "none") return std::make_shared<NoLossDefinition>();
  if (lowercase(name) == "crossentropy" || lowercase(name) == "ce")
    return std::make_shared<CrossentropyByShape>();
  return make_by_name<LossDefinition>(unabbreviated(name));
}

void check_reduction(const std::string& reduction) {
  for (const char* known : {"sum_over_batch_size", "mean", "sum", "mean_with_sample_weight", "none"}) {
    if (reduction == known) return;
  }
  refuse(
      "loss reduction '{}' is not supported; use sum_over_batch_size, sum, mean_with_sample_weight or none",
      reduction);
}

Tensor both_masks(const Tensor& a, const Tensor& b, const Tensor& values) {
  if (!a.defined() || !b.defined()) return a.defined() ? a : b;
  return masked_weights(a, b, values);
}

Tensor global_sum(const Tensor& x) { return all_reduce(sum(zero_padding_rows(x))); }

/// A mean is taken over the values that the mask leaves.
Tensor reduced(const Tensor& values, const Tensor& sample_weight, const Tensor& mask,
               const std::string& reduction) {
  const Tensor weights = masked_weights(sample_weight, mask, values);
  const Tensor weighted = weights.defined() ? values * weights : values;
  if (reduction == "none") return zero_padding_rows(weighted);
  const auto total = [&] { return sum(zero_padding_rows(weighted)); };
  if (reduction == "sum") return total();
  if (reduction == "mean_with_sample_weight" && weights.defined()) {
    // Keras sums a column of weights before it broadcasts them.
    const bool is_column =
        !mask.defined() && sample_weight.rank() == values.rank() && sample_weight.dim(0) == values.dim(0);
    return divide_no_nan(total(), global_sum(is_column ? cast(sample_weight, float32) : weights));
  }
  return mask.defined() ? divide_no_nan(total(), global_sum(masked_weights({}, mask, values)))
                        : average_loss(weighted);
}

}  // namespace

std::string unabbreviated(const std::string& name) {
  static const std::map<std::string, std::string> full_names{{"mse", "MeanSquaredError"},
                                                             {"mae", "MeanAbsoluteError"},
                                                             {"mape", "MeanAbsolutePercentageError"},
                                                             {"msle", "MeanSquaredLogarithmicError"},
                                                             {"bce", "BinaryCrossentropy"},
                                                             {"kld", "KLDivergence"},
                                                             {"kullback_leibler_divergence", "KLDivergence"},
                                                             {"huber_loss", "Huber"}};
  const auto found = full_names.find(lowercase(name));
  return found == full_names.end() ? name : found->second;
}

Tensor average_loss(const Tensor& per_example, std::int64_t global_batch_size) {
  if (per_example.rank() == 0) refuse("average_loss takes one loss per example, not a scalar");
  const Tensor rows = global_batch_size == none ? global_row_count(per_example) : Tensor(global_batch_size);
  return sum(zero_padding_rows(cast(per_example, float32))) /
         (rows * (per_example.size() / per_example.dim(0)));
}

void LossDefinition::describe_shared(Fields& field) {
  if (name.empty()) name = snake_case(class_name());
  field("name", name);
  std::optional<std::string> given = reduction;
  field("reduction", given);
  reduction = given == "auto" ? "sum_over_batch_size" : given.value_or("none");  // "auto" is Keras 2's
  check_reduction(reduction);
  field.ignore("dtype");
}

Loss::Loss(const std::string& name) : Handle(loss_by_name(name)) {}
NoLoss::NoLoss() : Loss(NoLossDefinition()) {}

Loss Loss::on_output(const std::string& output_name) const {
  Loss narrowed = *this;
  narrowed.output_ = output_name;
  return narrowed;
}

Tensor Loss::operator()(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) const {
  const std::string& reduction = definition().reduction;
  check_reduction(reduction);
  const Tensor mask = mask_of(y_pred);
  const Tensor values = definition().call(cast(y_true, float32), with_mask(cast(y_pred, float32), mask));
  if (!definition().reduces_batch()) {
    if (values.rank() == 0)
      refuse("loss {} gives a scalar, and must give one value per example", class_name());
    return reduced(values, sample_weight, both_masks(mask, mask_of(values), values), reduction);
  }
  if (!mask.defined() && !sample_weight.defined()) {
    if (reduction == "none") return values;
    return even_share(reduction == "sum" ? sum(values) : mean(values));
  }
  if (values.rank() > 0)
    refuse("loss {} sums over the batch, so its rows cannot be weighed or masked", class_name());
  // As in Keras, the one value stands for each of the weights.
  return reduced(broadcast_to(values, (mask.defined() ? mask : sample_weight).shape()), sample_weight, mask,
                 reduction);
}

const Config& unwrapped(const Config& object) {
  if (object["class_name"] == "function") return object["config"];
  const Config& wrapped = object["config"]["fn"];
  return wrapped.is_null() ? object : unwrapped(wrapped);
}

Config wrapper_options(const Config& object) {
  if (object["config"]["fn"].is_null()) return {};
  Config options = object["config"];
  options.set("fn", Config());
  return options;
}

Loss deserialize_loss(const Config& object) {
  if (is_traced_object(object)) return Loss(deserialize<LossDefinition>(object));
  const Config& inner = unwrapped(object);
  Loss loss = inner.is_string() ? Loss(inner.as_string()) : Loss(deserialize<LossDefinition>(inner));
  loss.definition().set_config(wrapper_options(object));
  return loss;
}

bool is_no_loss(const Loss& loss) { return dynamic_cast<NoLossDefinition*>(&loss.definition()) != nullptr; }

Config serialize_loss(const Loss& loss) {
  if (is_no_loss(loss)) return {};
  return dynamic_cast<CrossentropyByShape*>(&loss.definition()) != nullptr ? Config(loss.class_name())
                                                                           : serialize(loss);
}

}  // namespace octavo
