#pragma once

// Gathers clamp, so a step records the least and greatest index that it meets in a hidden variable, and the
// host looks at that once it is ready. Checking never makes a device wait.

#include "tensor/trace.h"
#include "tensor/variable_state.h"

namespace octavo {

/// For `checked_indices`, in place of a float that is no whole number. It is the least int32.
inline constexpr double not_an_index = -0x1p31;

/// A variable for the extremes, which has seen no index yet.
Variable make_index_check(const detail::IndexCheck& check);

void queue_index_check(const Variable& extremes, const std::vector<detail::Placed>& copies);

/// Throws for any index out of range among this thread's launches that have finished.
void poll_index_checks();
/// The same, but waits for all of them.
void finish_index_checks();

/// Repeats those of a trace's checks that depend on its arguments alone, and none of its other work.
void replay_index_checks(const Traced& traced, const Tensors& arguments);

}  // namespace octavo
