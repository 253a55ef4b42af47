#pragma once

#include <cstdint>

#include "base/host_random.h"
#include "octavo/variable.h"

namespace octavo {

/// Moves to the next step. A trace that drew numbers ends with this, so each of its runs draws new ones.
void advance_random_step();

/// Skips ahead to `step` if the state is behind it, so that resumed training does not repeat its masks.
void skip_to_random_step(std::int64_t step);

struct Seed {
  std::uint64_t value = 0;
  bool is_chosen = false;  // by `set_random_seed`
  bool has_seeded_datasets = false;
};
Seed current_seed();
/// Takes over another run's or another process's seed, for all that is drawn from here on.
void adopt_seed(std::uint64_t seed);

/// What traces call the count of steps. A launch replaces it by `current_random_step`.
const Variable& traced_random_step();
/// That of the innermost RandomScope or else of the thread, so that threads can train different models.
const Variable& current_random_step();

/// While it lives, this thread's random numbers and new datasets' seeds depend on `key`, and not on what the
/// thread did before. It gives each of a dataset's elements numbers of its own.
class RandomScope {
 public:
  explicit RandomScope(std::uint64_t key);
  RandomScope(const RandomScope&) = delete;
  RandomScope& operator=(const RandomScope&) = delete;
  ~RandomScope();

  const Variable& step();
  HostRandom next_dataset_random() { return {key_, ++datasets_}; }

 private:
  RandomScope* outer_;
  std::uint64_t key_, datasets_ = 0;
  Variable step_;  // made on first use
};

// Generators that no earlier call since the seed was set has given. Weights and datasets count apart, so
// that a dataset for each replica does not change the initial weights.
HostRandom next_weight_random();
HostRandom next_dataset_random();
/// The generator that the seed gives to one shuffle, such as an epoch's.
HostRandom shuffle_random(std::uint64_t shuffle);

}  // namespace octavo
