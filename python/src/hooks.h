#pragma once

#include <nanobind/nanobind.h>

#include "octavo/callback.h"

namespace octavo::python {

/// Passes the events of `fit` to a FitHooks of _fit_hooks.py, which must outlive the callback.
Callback forward_to(nanobind::handle hooks, bool follows_batches);

}  // namespace octavo::python
