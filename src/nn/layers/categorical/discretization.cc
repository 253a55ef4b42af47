#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/reservoir.h"
#include "nn/adaptable.h"
#include "nn/factories.h"
#include "nn/layers/categorical/encoding.h"
#include "octavo/layers/categorical.h"
#include "octavo/ops.h"
#include "tensor/function_state.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

/// Beyond this many values, the quantiles of a uniform sample are still closer than Keras's estimates.
constexpr std::int64_t most_kept_values = 1 << 20;

/// Each is the greatest value of its share of the data, as in Keras.
std::vector<double> quantiles_of(std::vector<float>& values, std::int64_t bins) {
  if (values.empty()) refuse("there is no data to adapt it to");
  std::ranges::sort(values);
  std::vector<double> found;
  for (std::int64_t bin = 1; bin < bins; ++bin) {
    const double place = std::max(static_cast<double>(bin * std::ssize(values)) / bins - 1, 0.0);
    const auto below = static_cast<std::size_t>(place), above = std::min(below + 1, values.size() - 1);
    found.push_back(static_cast<float>(std::lerp(values[below], values[above], place - below)));
  }
  return found;
}

struct DiscretizationDefinition : LayerDefinition, Adaptable, DiscretizationOptions {
  explicit DiscretizationDefinition(const DiscretizationOptions& options = {})
      : DiscretizationOptions(options) {}
  std::string class_name() const override { return "Discretization"; }
  void describe_shared(Fields& field) override {
    describe_name(field);
    shared.describe(field);
  }
  void describe(Fields& field) override {
    field("bin_boundaries", bin_boundaries);
    // Keras 3.4 refuses to load both.
    std::optional<std::int64_t> bins = bin_boundaries ? std::nullopt : num_bins;
    field("num_bins", field.is_reading() ? num_bins : bins);
    field("epsilon", epsilon);
    field("output_mode", output_mode);
  }
  bool autocasts() const override { return false; }  // bfloat16 would move values over the boundaries

  void build(const std::vector<Shape>&) override {
    constexpr std::int64_t most_bins = 1 << 20;
    require_output_mode(output_mode, {"int", "one_hot", "multi_hot", "count"});
    if (bin_boundaries && !std::ranges::is_sorted(*bin_boundaries)) refuse("bin_boundaries must be sorted");
    if (!bin_boundaries && !num_bins) refuse("it needs bin_boundaries or num_bins");
    if (num_bins && (*num_bins < 1 || *num_bins > most_bins))
      refuse("num_bins must be from 1 to {}, not {}", most_bins, *num_bins);
  }

  Tensors call(const Tensors& inputs, const CallOptions&) override {
    Trace* trace = Trace::current();
    if (!bin_boundaries && (trace == nullptr || !trace->infers_shapes))
      refuse("it has no bin_boundaries yet; call adapt, or let `octavo train` adapt it");
    if (trace != nullptr) trace->assume([now = adaptations, then = *adaptations] { return *now == then; });
    const std::vector<double> edges = bin_boundaries ? *bin_boundaries : std::vector<double>(*num_bins - 1);
    const Tensor boundaries(std::vector<float>(edges.begin(), edges.end()), {std::ssize(edges)});
    // Counted from the top, so that NaN lands in the last bin, as in NumPy.
    const Tensor above = sum(cast(expand_dims(cast(inputs[0], float32), -1) < boundaries, int32), {-1});
    const auto last = static_cast<std::int32_t>(edges.size());
    return {encode_categories(Tensor(last) - above, output_mode, last + 1)};
  }

  bool needs_adapting() const override { return !bin_boundaries; }
  std::unique_ptr<Adaptation> start_adapting() override {
    struct Quantiles : Adaptation {
      explicit Quantiles(DiscretizationDefinition& adapted) : layer(adapted) {}
      void add(const Tensor& batch) override {
        for (const float value : batch.to_vector()) {
          if (!std::isnan(value)) sample.add(value);
        }
      }
      void finish() override {
        layer.bin_boundaries = quantiles_of(sample.values(), *layer.num_bins);
        ++*layer.adaptations;
        settings_changed();
      }
      DiscretizationDefinition& layer;
      Reservoir sample{most_kept_values};
    };
    if (!num_bins) refuse("it was given its bin_boundaries, so it cannot be adapted");
    build({});
    return std::make_unique<Quantiles>(*this);
  }

  double epsilon = 0.01;  // kept for Keras
  CategoricalOptions shared;
  std::shared_ptr<std::int64_t> adaptations = std::make_shared<std::int64_t>(0);
};

}  // namespace

Factories discretization_layer_classes() { return factories<DiscretizationDefinition>(); }

Discretization::Discretization(const DiscretizationOptions& options)
    : AdaptedLayer(DiscretizationDefinition(options), options.name) {}

}  // namespace octavo
