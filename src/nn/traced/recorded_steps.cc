#include "nn/traced/recorded_steps.h"

#include <algorithm>

#include "base/axes.h"
#include "base/fail.h"
#include "base/text.h"
#include "nn/host/strings.h"
#include "nn/operations/arguments.h"
#include "octavo/ops.h"
#include "tensor/access.h"

namespace octavo {
namespace {

class LastValue final : public MetricDefinition {
 public:
  LastValue(const Config& given, const Shape& shape)
      : value_(add_variable("value", shape)),
        direction_(given["direction"] == "up"     ? Direction::up
                   : given["direction"] == "down" ? Direction::down
                                                  : Direction::unknown) {
    name = given["name"].as_string();
  }
  std::string class_name() const override { return "LastValue"; }
  void update_state(const Tensor& /*y_true*/, const Tensor& value, const Tensor& /*sample_weight*/) override {
    value_.assign(value);
  }
  Tensor result() const override { return value_; }
  Direction direction() const override { return direction_; }

 private:
  Variable value_;
  Direction direction_;
};

std::function<void()> action_of(const Config& given, const RecordedParts& parts) {
  const RecordedGraph graph(given, {}, parts);
  if (graph.does_nothing()) return [] {};
  return function([graph] { graph.replay({}); }, "recorded_action");
}

std::int64_t part_count(const Config& given) {
  constexpr std::size_t most = 1 << 16;
  return static_cast<std::int64_t>(checked_index(given, most, "such count of tensors in a batch as"));
}

bool is_as_traced(const Tensor& x, const RecordedValue& traced) {
  return x.dtype() == traced.dtype && fits_shape(x.shape(), traced.shape);
}

/// Data from files may have floats for labels, or lack a last axis of size 1.
bool can_be_as_traced(const Tensor& x, const RecordedValue& traced) {
  return (is_floating(traced.dtype) || !is_floating(x.dtype())) &&
         fits_shape(with_last_axis_as(x.shape(), traced.shape), traced.shape);
}

std::string described(const std::vector<RecordedValue>& inputs) {
  std::vector<std::string> parts;
  for (const RecordedValue& input : inputs) parts.push_back(to_string(input.dtype) + to_string(input.shape));
  return "[" + join(parts) + "]";
}

}  // namespace

RecordedSteps::RecordedSteps(const Config& steps, const RecordedParts& parts)
    : input_count(part_count(steps["inputs"])),
      target_count(part_count(steps["targets"])),
      modes_{read_mode(steps["test"], parts), read_mode(steps["train"], parts)},
      reset_(action_of(steps["reset"], parts)),
      finalize_(action_of(steps["finalize"], parts)) {}

RecordedSteps::Mode RecordedSteps::read_mode(const Config& given, const RecordedParts& parts) {
  Mode mode;
  constexpr std::int64_t most_logged = 1 << 20;
  std::int64_t logged = 0;
  for (const Config& log : given["logs"].as_list()) {
    const Shape shape = checked_shape(log["shape"], "shape");
    logged += element_count(shape);
    if (shape.size() > 1 || logged > most_logged)
      refuse("a step's logs must be numbers or vectors, with at most {} values in all", most_logged);
    mode.logs.emplace_back(LastValue(log, shape));
  }
  for (const Config& graph : given["cases"].as_list()) {
    std::vector<RecordedValue> inputs;
    for (const Config& input : graph["inputs"].as_list()) {
      if (!inputs.emplace_back(read_recorded_value(input)).is_batch)
        refuse("a step's inputs must be batches");
      inputs.back().dtype = traced_dtype(inputs.back().dtype);
    }
    mode.cases.push_back({inputs, RecordedGraph(graph, std::vector<bool>(inputs.size(), true), parts)});
    if (mode.cases.back().graph.output_count() != mode.logs.size())
      refuse("a step must give one value for each of its logs");
  }
  return mode;
}

const RecordedSteps::Case& RecordedSteps::case_for(bool training, const Tensors& batch) const {
  const std::vector<Case>& cases = mode(training).cases;
  for (const auto fits : {is_as_traced, can_be_as_traced}) {
    for (const Case& one : cases) {
      if (std::ranges::equal(batch, one.inputs, fits)) return one;
    }
  }
  std::vector<RecordedValue> given;
  for (const Tensor& x : batch) given.push_back({x.dtype(), joined(Shape{none}, subvector(x.shape(), 1))});
  std::vector<std::string> known;
  for (const Case& one : cases) known.push_back(described(one.inputs));
  refuse("the model's `{}` was traced for {}, and not for batches of {}; trace it in Python with such data",
         training ? "train_step" : "test_step", known.empty() ? "no data" : join(known), described(given));
}

void RecordedSteps::run(bool training, const Tensors& batch) const {
  const Case& found = case_for(training, batch);
  Tensors inputs;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const RecordedValue& traced = found.inputs[i];
    inputs.push_back(
        cast(reshape(batch[i], with_last_axis_as(batch[i].shape(), traced.shape)), traced.dtype));
  }
  const Tensors results = found.graph.replay(inputs);
  for (std::size_t i = 0; i < results.size(); ++i)
    logs(training)[i].definition().update_state({}, results[i], {});
}

}  // namespace octavo
