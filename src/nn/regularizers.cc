#include "octavo/regularizers.h"

#include <cmath>

#include "base/fail.h"
#include "nn/serialization.h"
#include "octavo/ops.h"

namespace octavo {
namespace {

double checked_factor(double factor) {
  if (!std::isfinite(factor) || factor < 0)
    refuse("a regularizer's factor must be 0 or more, not {}", factor);
  return factor;
}

template <bool has_l1, bool has_l2>
struct NormPenalty : RegularizerDefinition {
  explicit NormPenalty(double first = has_l2 ? 0 : 0.01, double second = has_l1 ? 0 : 0.01)
      : l1(first), l2(second) {}
  std::string class_name() const override { return std::string(has_l1 ? "L1" : "") + (has_l2 ? "L2" : ""); }
  void describe(Fields& field) override {
    if (has_l1) field("l1", l1);
    if (has_l2) field("l2", l2);
  }
  Tensor penalty(const Tensor& x) const override {
    Tensor total = 0.0;
    if (checked_factor(l1) != 0) total = total + l1 * sum(abs(x));
    if (checked_factor(l2) != 0) total = total + l2 * sum(square(x));
    return total;
  }

  double l1, l2;
};

struct OrthogonalPenalty : RegularizerDefinition, OrthogonalRegularizerOptions {
  explicit OrthogonalPenalty(const OrthogonalRegularizerOptions& options = {})
      : OrthogonalRegularizerOptions(options) {}
  std::string class_name() const override { return "OrthogonalRegularizer"; }
  void describe(Fields& field) override {
    field("factor", factor);
    field("mode", mode);
  }
  Tensor penalty(const Tensor& x) const override {
    if (x.rank() != 2) refuse("OrthogonalRegularizer takes a matrix, not shape {}", to_string(x.shape()));
    if (mode != "rows" && mode != "columns") refuse("mode must be 'rows' or 'columns', not '{}'", mode);
    const Tensor vectors = mode == "rows" ? x : transpose(x);
    const Tensor units = vectors / maximum(sqrt(sum(square(vectors), {1}, true)), 1e-7);
    const std::int64_t count = units.dim(0);
    const Tensor overlaps = matmul(units, transpose(units)) * (1 - one_hot(arange(count), count));
    return checked_factor(factor) * sum(abs(overlaps)) / static_cast<double>(count * (count - 1));
  }
};

}  // namespace

Factories regularizer_classes() {
  return factories<NormPenalty<true, false>, NormPenalty<false, true>, NormPenalty<true, true>,
                   OrthogonalPenalty>();
}

Regularizer::Regularizer(const std::string& name) : Handle(make_by_name<RegularizerDefinition>(name)) {}
Tensor Regularizer::operator()(const Tensor& x) const { return definition().penalty(cast(x, float32)); }

Config to_config(const std::optional<Regularizer>& regularizer) {
  return regularizer ? serialize(*regularizer) : Config();
}

void from_config(const Config& config, std::optional<Regularizer>& regularizer) {
  regularizer.reset();
  if (!config.is_null()) regularizer.emplace(deserialize<RegularizerDefinition>(config));
}

L1::L1(double l1) : Regularizer(NormPenalty<true, false>(checked_factor(l1), 0)) {}
L2::L2(double l2) : Regularizer(NormPenalty<false, true>(0, checked_factor(l2))) {}
L1L2::L1L2(double l1, double l2)
    : Regularizer(NormPenalty<true, true>(checked_factor(l1), checked_factor(l2))) {}
OrthogonalRegularizer::OrthogonalRegularizer(const OrthogonalRegularizerOptions& options)
    : Regularizer(OrthogonalPenalty(options)) {}

}  // namespace octavo
