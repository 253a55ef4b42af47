#pragma once

#include <memory>

#include "nn/network.h"
#include "octavo/metrics/reduction.h"
#include "train/log_book.h"
#include "train/predictor.h"

namespace octavo {

/// A model's compiled steps and the metrics that they update. It is made on first use and dropped when the
/// model is compiled again.
class Trainer {
 public:
  explicit Trainer(Network& network);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  static std::shared_ptr<Trainer> of(const Model& model);

  Tensor compute_loss(const Data& batch, const Tensors& y_pred) const;
  void update_metrics(const Data& batch, const Tensors& y_pred) const;

  /// Only recorded steps log other things in training than in a test.
  const LogBook& logs(bool training) const {
    return training || recorded_ == nullptr ? logs_ : recorded_test_logs_;
  }
  void reset_metrics(bool training) const;
  /// For the end of `fit`.
  void finalize_variable_values() const;
  /// That of the metric behind a result's name or one of its keys.
  Direction direction_of(const std::string& log_name) const;

  const Function<void>& step(bool training) const { return training ? train_step : test_step; }
  // Each takes a batch in the flat form of batch_parts.h, as host_stage.h leaves it.
  const Function<void> train_step, test_step;
  const Function<Tensors> predict_step;  // takes the inputs alone, and ignores any more
  Predictor predictor;
  /// How many training steps since it was last zeroed came before the first loss that was not finite.
  const Variable finite_steps{Tensor(0), {.name = "finite_steps", .trainable = false}};

 private:
  void add_compiled_metrics(const std::vector<Metric>& metrics, bool weighted);

  void train(const Tensors& given) const;
  void test(const Tensors& given) const;
  void update_weights(const Data& batch) const;
  Tensor forward(const Data& batch, bool training) const;
  Tensors predict(const Tensors& given) const;

  Model model_;  // does not own the network, which owns this
  const RecordedSteps* recorded_;
  Mean loss_{"loss"};
  std::map<std::size_t, Mean> output_losses_;
  LogBook logs_, recorded_test_logs_;
};

}  // namespace octavo
