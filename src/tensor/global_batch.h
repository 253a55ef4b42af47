#pragma once

// Between a replica's padded part of a batch, and the real rows of all replicas. A row may have several
// consecutive entries in the first axis.

#include "octavo/replica.h"

namespace octavo {

/// The reverse of `global_batch`, within a step on a batch. It is not `defined` if the rows cannot share the
/// first axis equally.
Tensor own_rows(const Tensor& whole);

}  // namespace octavo
