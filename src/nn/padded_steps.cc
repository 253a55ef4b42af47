#include "nn/padded_steps.h"

#include <limits>
#include <utility>

#include "octavo/ops.h"

namespace octavo {
namespace {

thread_local const PaddedSteps* innermost_padded_steps = nullptr;

/// The layer may hold a model whose calls are guarded only where that is used on the padded steps.
struct GuardsLifted {
  ~GuardsLifted() { innermost_padded_steps = before; }
  const PaddedSteps* before = std::exchange(innermost_padded_steps, nullptr);
};

}  // namespace

PaddedSteps::PaddedSteps(const StepLengths& lengths, Tensor real)
    : lengths_(lengths), real_(std::move(real)), outer_(std::exchange(innermost_padded_steps, this)) {}

PaddedSteps::~PaddedSteps() { innermost_padded_steps = outer_; }

Tensor PaddedSteps::real_steps(const Tensor& x, int length) const {
  Shape shape(x.rank(), 1);
  shape[1] = x.dim(1);
  return reshape(arange(x.dim(1)) < slice(real_, 0, length, length + 1), shape);
}

/// The values are a sequence, and then the mask if the call names one.
Tensors PaddedSteps::run_masked(const detail::LayerCall& call, Tensors values, int length) const {
  const Tensor own = values.size() > 1 ? values[1] : mask_of(values[0]);
  const Tensor steps = own.defined() ? own : cast(ones({values[0].dim(0), values[0].dim(1)}), boolean);
  const Tensor mask = logical_and(steps, real_steps(steps, length));
  values[0] = with_mask(values[0], mask);
  if (values.size() > 1) values[1] = mask;
  Tensors results = call.run(values, /*training=*/false);
  for (Tensor& result : results) {
    if (!own.defined()) result = with_mask(result, {});
  }
  return results;
}

Tensors PaddedSteps::run(const detail::LayerCall& call, const Tensors& values, bool training) {
  const PaddedSteps* const self = innermost_padded_steps;
  if (self == nullptr) return call.run(values, training);
  const auto found = self->lengths_.calls.find(&call);
  const auto [guard, length] = found == self->lengths_.calls.end() ? StepLengths::Guarded{} : found->second;
  if (guard == StepGuard::inner_guards) return call.run(values, training);
  const GuardsLifted lifted;
  if (guard == StepGuard::nothing) return call.run(values, training);
  if (guard == StepGuard::mask) return self->run_masked(call, values, length);
  const double filling = guard == StepGuard::zeros ? 0 : -std::numeric_limits<double>::infinity();
  const Tensor x = cast(values[0], call.layer.definition().compute_dtype());
  return call.run({with_mask(where(self->real_steps(x, length), x, filling), mask_of(values[0]))}, training);
}

}  // namespace octavo
