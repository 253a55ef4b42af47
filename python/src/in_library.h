#pragma once

#include <nanobind/nanobind.h>

#include "octavo/console.h"

namespace octavo::python {

/// While it lives the GIL is released, the library writes to Python's streams, and Python's signal handlers
/// run between launches. Every call that may compute or wait needs one: the library calls back into Python,
/// so a thread that waited for it with the GIL held could deadlock.
class InLibrary {
 public:
  InLibrary();

 private:
  ConsoleScope console_;
  nanobind::gil_scoped_release released_;
};

}  // namespace octavo::python
