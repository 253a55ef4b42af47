#pragma once

// Follows the sequences whose length a model leaves open through its layers, to find out whether steps can be
// added at their end without changing any result.

#include <map>
#include <optional>

#include "nn/network.h"

namespace octavo {

/// What a call needs so that added steps do not reach its real results.
enum class StepGuard : std::uint8_t { nothing, mask, zeros, lowest, inner_guards };

/// The sizes of axis 1 in a model, by their numbers.
struct StepLengths {
  /// Either that of a source, or what a window leaves of an earlier one as it moves along it.
  struct Length {
    const detail::LayerCall* source = nullptr;  // an Input, or a TextVectorization
    int before = none;
    std::int64_t window = 1, stride = 1;
    bool operator==(const Length&) const = default;
  };
  struct Guarded {
    StepGuard guard = StepGuard::nothing;
    int length = none;  // of the call's inputs
  };

  std::vector<Length> all;
  std::map<const detail::LayerCall*, Guarded> calls;  // those that take such a sequence
  std::vector<int> of_outputs;                        // `none` for an output that is not one
};

/// Nothing if no length is open, or if a layer might notice the added steps.
std::optional<StepLengths> follow_step_lengths(const Network& network);

}  // namespace octavo
