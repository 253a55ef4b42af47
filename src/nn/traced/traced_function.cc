#include "nn/traced/traced_function.h"

#include <algorithm>

#include "base/axes.h"
#include "base/fail.h"
#include "base/text.h"
#include "nn/operations/arguments.h"
#include "nn/traced/recorded_graph.h"
#include "octavo/losses.h"
#include "octavo/metrics.h"
#include "octavo/ops.h"
#include "octavo/optimizers.h"

namespace octavo {
namespace {

/// Targets come in several shapes, and masks and weights may be absent, so it has a graph for each case.
class TracedFunction {
 public:
  TracedFunction(const Config& cases, const Variables& state) {
    for (const Config& given : cases.as_list()) {
      std::vector<std::optional<Shape>> shapes;
      std::vector<bool> is_batch;
      for (const Config& input : given["inputs"].as_list()) {
        if (shapes.emplace_back(); input.is_null()) continue;
        from_config(input["shape"], shapes.back());
        is_batch.push_back(input["batch"].as_bool());
      }
      cases_.push_back({shapes, RecordedGraph(given, is_batch, {.weights = state})});
    }
  }

  /// An argument that is absent is not `defined`.
  Tensors call(const Tensors& arguments) const {
    const auto fits = [](const Tensor& x, const std::optional<Shape>& shape) {
      return x.defined() ? shape && fits_shape(x.shape(), *shape) : !shape;
    };
    Tensors inputs;
    std::vector<std::string> shapes;
    for (const Tensor& x : arguments) {
      if (!x.defined()) continue;
      const bool is_mask = &x - arguments.data() == mask_place;
      inputs.push_back(is_mask ? x : with_mask(cast(x, float32), {}));
      shapes.push_back(to_string(x.shape()));
    }
    for (const auto& [wanted, graph] : cases_) {
      if (std::ranges::equal(arguments, wanted, fits)) return graph.replay(inputs);
    }
    refuse(
        "its Python code fails for shapes {}; give the targets the shape that it expects, "
        "which must be the output's or differ only by a last axis of size 1 or none",
        join(shapes));
  }

  Tensor operator()(const Tensors& arguments) const {
    const Tensors results = call(arguments);
    if (results.size() != 1) refuse("its Python code must give one tensor, not {}", results.size());
    return results[0];
  }

 private:
  static constexpr int mask_place = 2;  // after the targets and the predictions
  struct Case {
    std::vector<std::optional<Shape>> shapes;
    RecordedGraph graph;
  };
  std::vector<Case> cases_;
};

struct KeepsSource {
  explicit KeepsSource(Config object) : source(std::move(object)) {}
  virtual ~KeepsSource() = default;
  Config source;
};

template <class Definition>
struct Traced : Definition, KeepsSource {
  using KeepsSource::KeepsSource;
  std::string class_name() const override { return source["class_name"].as_string(); }
  const Config& traced() const { return source[traced_key]; }
};

template <class Definition>
struct Stateless : Traced<Definition> {
  explicit Stateless(const Config& object)
      : Traced<Definition>(object), function(object[traced_key]["cases"], {}) {}
  TracedFunction function;
};

struct TracedLoss final : Stateless<LossDefinition> {
  explicit TracedLoss(const Config& object) : Stateless(object) {
    name = traced()["name"].as_string();
    reduction = traced()["reduction"].as_string();
  }
  Tensor call(const Tensor& y_true, const Tensor& y_pred) const override {
    return function({y_true, y_pred, mask_of(y_pred)});
  }
  bool reduces_batch() const override { return traced()["reduces_batch"].as_bool(); }
};

struct TracedMeanMetric final : Stateless<MeanMetricDefinition> {
  explicit TracedMeanMetric(const Config& object) : Stateless(object) { name = traced()["name"].as_string(); }
  Tensor values(const Tensor& y_true, const Tensor& y_pred) const override {
    return function({y_true, y_pred, mask_of(y_pred)});
  }
};

class TracedMetric final : public Traced<MetricDefinition> {
 public:
  explicit TracedMetric(const Config& object)
      : Traced(object),
        state_(add_state()),
        update_(traced()["cases"], state_),
        result_(traced()["result"], state_) {
    name = traced()["name"].as_string();
  }
  void update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) override {
    update_.call({y_true, y_pred, mask_of(y_pred), sample_weight});
  }
  Tensor result() const override { return result_({}); }

 private:
  Variables add_state() {
    Variables state;
    for (const Config& shape : traced()["variables"].as_list())
      state.push_back(add_variable(std::to_string(state.size()), checked_shape(shape, "shape")));
    return state;
  }

  Variables state_;
  TracedFunction update_, result_;
};

struct TracedSchedule final : Stateless<ScheduleDefinition> {
  using Stateless::Stateless;
  Tensor rate(const Tensor& step) const override { return cast(function({step}), float32); }
};

/// Only its rate and its count of steps are seen from outside, since its updates are part of a recorded step.
struct TracedOptimizer final : Traced<OptimizerDefinition> {
  explicit TracedOptimizer(const Config& object) : Traced(object) { set_config(traced()["options"]); }
  void update(const Update& /*update*/) const override {
    refuse("the optimizer {} works only in the step that it was traced in", class_name());
  }
};

struct TracedRegularizer final : Stateless<RegularizerDefinition> {
  using Stateless::Stateless;
  Tensor penalty(const Tensor& x) const override { return sum(function({x})); }
};

struct TracedConstraint final : Stateless<ConstraintDefinition> {
  using Stateless::Stateless;
  Tensor project(const Tensor& weight) const override { return function({weight}); }
};

}  // namespace

std::shared_ptr<Configurable> read_traced_object(std::string_view family, const Config& object) {
  const Config& traced = object[traced_key];
  require_traced_format(traced);
  if (family == LossDefinition::family) return std::make_shared<TracedLoss>(object);
  if (family == OptimizerDefinition::family) return std::make_shared<TracedOptimizer>(object);
  if (family == ScheduleDefinition::family) return std::make_shared<TracedSchedule>(object);
  if (family == RegularizerDefinition::family) return std::make_shared<TracedRegularizer>(object);
  if (family == ConstraintDefinition::family) return std::make_shared<TracedConstraint>(object);
  if (family != MetricDefinition::family) refuse("one of {} cannot have traced code", family);
  if (traced["result"].is_null()) return std::make_shared<TracedMeanMetric>(object);
  return std::make_shared<TracedMetric>(object);
}

const Config* traced_source(const Configurable& definition) {
  const auto* traced = dynamic_cast<const KeepsSource*>(&definition);
  return traced == nullptr ? nullptr : &traced->source;
}

}  // namespace octavo
