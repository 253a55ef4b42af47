// Keras's Normalization layer, whose statistics are fixed before training.

#include <algorithm>

#include "base/axes.h"
#include "base/fail.h"
#include "nn/adaptable.h"
#include "nn/factories.h"
#include "nn/layer_internals.h"
#include "nn/layers/numbers.h"
#include "nn/structure.h"
#include "octavo/dataset.h"
#include "octavo/layers/preprocessing.h"
#include "octavo/ops.h"

namespace octavo {
namespace {

/// Each column's mean and variance by Welford's method, which a large mean does not spoil.
class RunningMoments {
 public:
  explicit RunningMoments(std::int64_t columns) : means_(columns), squares_(columns) {}

  void add(const std::vector<float>& rows) {
    for (auto value = rows.begin(); value != rows.end();) {
      const double share = 1 / ++count_;
      for (std::size_t i = 0; i < means_.size(); ++i, ++value) {
        const double distance = *value - means_[i];
        means_[i] += distance * share;
        squares_[i] += distance * (*value - means_[i]);
      }
    }
  }

  bool empty() const { return count_ == 0; }
  Tensor mean(const Shape& shape) const { return {std::vector<float>(means_.begin(), means_.end()), shape}; }
  Tensor variance(const Shape& shape) const {
    std::vector<float> values;
    for (const double total : squares_) values.push_back(static_cast<float>(total / count_));
    return {std::move(values), shape};
  }

 private:
  double count_ = 0;
  std::vector<double> means_, squares_;
};

struct NormalizationDefinition : LayerDefinition, Adaptable {
  explicit NormalizationDefinition(const NormalizationOptions& options = {})
      : axis(one_or_list(options.axis.items)), invert(options.invert) {
    if (!options.mean.items.empty()) given_mean = one_or_list(options.mean.items);
    if (!options.variance.items.empty()) given_variance = one_or_list(options.variance.items);
  }
  std::string class_name() const override { return "Normalization"; }
  void describe(Fields& field) override {
    field("axis", axis);
    field("invert", invert);
    field("mean", given_mean);
    field("variance", given_variance);
  }
  bool autocasts() const override { return false; }  // raw features can need more digits than bfloat16 has
  bool passes_mask() const override { return !LayerInternals::keras_2_masks(*this); }

  void build(const std::vector<Shape>& inputs) override {
    if (given_mean.is_null() != given_variance.is_null()) refuse("give both mean and variance, or neither");
    if (given_mean.is_list() != given_variance.is_list()) refuse("give as many means as variances");
    rank = std::ssize(inputs[0]);
    kept_axes = axes_in(axis, rank);
    std::ranges::sort(kept_axes);
    kept_shape = kept_sizes(inputs[0]);
    if (std::ranges::count(kept_shape, none) > 0)
      refuse("axis {} of shape {} must have a known size", to_string(axis), to_string(inputs[0]));
    if (!given_mean.is_null()) return;
    mean = add_weight("mean", kept_shape, "zeros", {.trainable = false});
    variance = add_weight("variance", kept_shape, "ones", {.trainable = false});
    add_weight("count", {}, "zeros", {.trainable = false});  // Keras saves it, and never reads it
  }

  Tensors call(const Tensors& inputs, const CallOptions&) override {
    const Tensor x = cast(inputs[0], float32);
    require_fit(x.shape());
    const Tensor centre = statistic("mean", mean, given_mean);
    const Tensor deviation = maximum(sqrt(statistic("variance", variance, given_variance)), 1e-7);
    return {cast(invert ? centre + x * deviation : (x - centre) / deviation, compute_dtype())};
  }

  bool adapts_weights() const override { return true; }
  bool needs_adapting() const override {
    const auto holds_only = [](const Variable& statistic, float value) {
      return std::ranges::count(statistic.value().to_vector(), value) == element_count(statistic.shape());
    };
    return mean.defined() && !invert && holds_only(mean, 0) && holds_only(variance, 1);
  }

  std::unique_ptr<Adaptation> start_adapting() override {
    struct Moments : Adaptation {
      explicit Moments(const NormalizationDefinition& adapted) : layer(adapted) {}
      void add(const Tensor& x) override {
        layer.require_fit(x.shape());
        if (!moments) moments.emplace(element_count(layer.kept_shape));
        const Axes order = joined(other_axes(x.rank(), layer.kept_axes), layer.kept_axes);
        moments->add((std::ranges::is_sorted(order) ? x : transpose(x, order)).to_vector());
      }
      void finish() override {
        if (!moments || moments->empty()) refuse("there is no data to adapt it to");
        layer.mean.assign(moments->mean(layer.kept_shape));
        layer.variance.assign(moments->variance(layer.kept_shape));
      }
      const NormalizationDefinition& layer;
      std::optional<RunningMoments> moments;
    };
    if (!given_mean.is_null()) refuse("it was given its mean and variance, so it cannot be adapted");
    return std::make_unique<Moments>(*this);
  }

  Shape kept_sizes(const Shape& shape) const {
    Shape sizes;
    for (const std::int64_t kept : kept_axes) sizes.push_back(shape[kept]);
    return sizes;
  }

  void require_fit(const Shape& shape) const {
    if (std::ssize(shape) == rank && kept_sizes(shape) == kept_shape) return;
    refuse("it was built for {} axes, with sizes {} at axis {}, but was given shape {}", rank,
           to_string(kept_shape), to_string(axis), to_string(shape));
  }

  /// With the input's rank.
  Tensor statistic(const char* option, const Variable& adapted, const Config& given) const {
    Shape spread(rank, 1);
    for (std::size_t i = 0; i < kept_axes.size(); ++i) spread[kept_axes[i]] = kept_shape[i];
    if (adapted.defined()) return reshape(adapted, spread);
    return concerning(option, [&] {
      return reshape(broadcast_to(cast(constant_from(given), float32), kept_shape), spread);
    });
  }

  Config axis, given_mean, given_variance;
  bool invert;
  std::int64_t rank = 0;
  Axes kept_axes;
  Shape kept_shape;
  Variable mean, variance;
};

}  // namespace

Factories feature_normalization_layer_classes() { return factories<NormalizationDefinition>(); }

Normalization::Normalization(const NormalizationOptions& options)
    : Layer(NormalizationDefinition(options), options.name) {}

void Normalization::adapt(const Tensor& rows) const { adapt_layer(*this, rows); }
void Normalization::adapt(const Dataset& batches) const { adapt_layer(*this, batches); }

}  // namespace octavo
