#include "octavo/random.h"

#include <atomic>
#include <cmath>
#include <numbers>
#include <random>
#include <utility>

#include "base/fail.h"
#include "ir/build.h"
#include "ir/random_bits.h"
#include "octavo/interop.h"
#include "octavo/ops.h"
#include "octavo/replica.h"
#include "tensor/random_state.h"
#include "tensor/row_tracking.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

Tensor words(std::vector<std::uint32_t> values, const Shape& shape) { return {std::move(values), shape}; }

enum class Purpose : std::uint8_t { key, weight, epoch, dataset };

struct RandomState {
  RandomState() { reset(std::random_device()()); }

  void reset(std::uint64_t new_seed) {
    const OnHost untraced;
    seed = new_seed;
    const std::uint64_t bits = stream(Purpose::key, 0).bits();
    key.assign(words({static_cast<std::uint32_t>(bits), static_cast<std::uint32_t>(bits >> 32)}, {2}));
  }

  HostRandom stream(Purpose purpose, std::uint64_t number) const {
    return {seed, 4 * number + static_cast<std::uint64_t>(purpose)};
  }

  std::atomic<std::uint64_t> seed{0}, weights{0}, datasets{0};
  std::atomic<bool> is_chosen{false};
  Variable key{words({0, 0}, {2}), {.name = "random_key", .trainable = false}};
};

RandomState& state() {
  static auto* const instance = new RandomState;  // never destroyed, as its buffers may be on a device
  return *instance;
}

thread_local RandomScope* innermost_random_scope = nullptr;

Variable make_step_counter(std::uint32_t first) {
  return Variable(words({first}, {}), {.name = "random_step", .trainable = false});
}

/// The positions are those in the global array.
ir::Value random_bits(Trace& trace, const Shape& shape, const RandomOptions& options) {
  const auto hash = [](ir::Operand x, ir::Operand key) { return ir::binary(ir::hash_op, x, key); };
  const ir::Value step = trace.value_of(traced_random_step()),
                  site = ir::full_like(step, trace.next_random_site());
  const ir::Values keys = ir::split(hash(hash(trace.value_of(state().key), step), site), 2, 0);
  ir::Value first;
  if (options.per_replica && trace.replicas() > 1)
    first = ir::convert(trace.value_of(replica_id()), uint32) * static_cast<double>(element_count(shape));
  return ir::random_bits(shape, keys[0], keys[1], first);
}

void start_from_seed(std::uint64_t seed) {
  state().reset(seed);
  state().weights = state().datasets = 0;
  const OnHost untraced;
  current_random_step().assign(words({0}, {}));
}

}  // namespace

void set_random_seed(std::uint64_t seed) {
  start_from_seed(seed);
  state().is_chosen = true;
}

void set_default_random_seed(std::uint64_t seed) {
  if (!state().is_chosen) start_from_seed(seed);
}

Seed current_seed() { return {state().seed, state().is_chosen, state().datasets > 0}; }
void adopt_seed(std::uint64_t seed) { state().reset(seed); }

const Variable& traced_random_step() {
  static const auto* const placeholder = new Variable(make_step_counter(0));
  return *placeholder;
}

const Variable& current_random_step() {
  thread_local const Variable own = make_step_counter(0);
  return innermost_random_scope != nullptr ? innermost_random_scope->step() : own;
}

RandomScope::RandomScope(std::uint64_t key)
    : outer_(std::exchange(innermost_random_scope, this)), key_(key) {}
RandomScope::~RandomScope() { innermost_random_scope = outer_; }

const Variable& RandomScope::step() {
  if (!step_.defined()) step_ = make_step_counter(static_cast<std::uint32_t>(HostRandom(key_, 0).bits()));
  return step_;
}

void advance_random_step() { traced_random_step().assign_add(1); }

void skip_to_random_step(std::int64_t step) {
  if (current_random_step().value().item<std::uint32_t>() < step)
    current_random_step().assign(words({static_cast<std::uint32_t>(step)}, {}));
}

HostRandom next_weight_random() { return state().stream(Purpose::weight, state().weights++); }
HostRandom next_dataset_random() {
  if (innermost_random_scope != nullptr) return innermost_random_scope->next_dataset_random();
  return state().stream(Purpose::dataset, state().datasets++);
}
HostRandom shuffle_random(std::uint64_t shuffle) { return state().stream(Purpose::epoch, shuffle); }

Tensor random_uniform(const Shape& shape, const RandomOptions& options) {
  return staged([&](Trace& trace) {
    const Tensor drawn =
        trace.wrap(ir::convert(random_bits(trace, shape, options), float32) * (1 / ir::random_bits_limit));
    return Tensors{options.per_replica ? as_batch(drawn) : drawn};
  })[0];
}

Tensor random_normal(const Shape& shape, const RandomOptions& options) {
  return staged([&](Trace&) {
    const Tensor radius = sqrt(-2 * log(1 - random_uniform(shape, options)));
    return Tensors{radius * cos(2 * std::numbers::pi * random_uniform(shape, options))};
  })[0];
}

Tensor dropout(const Tensor& x, double rate, const Shape& noise_shape) {
  if (!(rate >= 0 && rate < 1)) refuse("the dropout rate must be at least 0 and below 1, not {}", rate);
  if (std::ssize(noise_shape) > x.rank()) {
    refuse("noise shape {} has more axes than {}", to_string(noise_shape), to_string(x.shape()));
  }
  if (rate == 0) return x;
  Shape shape = noise_shape.empty() ? x.shape() : noise_shape;
  const bool covers_rows = noise_shape.empty() || (std::ssize(shape) == x.rank() && shape[0] != 1);
  for (std::int64_t i = 0; i < std::ssize(shape); ++i) {
    if (shape[i] == none || (i == 0 && covers_rows)) shape[i] = x.dim(i - std::ssize(shape));
  }
  return staged([&](Trace& trace) {
    const ir::Value bits = random_bits(trace, shape, {.per_replica = covers_rows});
    const Tensor dropped = trace.wrap(ir::less(bits, std::round(rate * ir::random_bits_limit)));
    return Tensors{where(dropped, 0, x * (1 / (1 - rate)))};
  })[0];
}

}  // namespace octavo
