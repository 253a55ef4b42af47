#pragma once

// For the files that call HDF5.

#include <hdf5.h>

#include <cerrno>
#include <system_error>

#include "base/fail.h"

namespace octavo {

/// The result of a call that reads.
template <class Status>
Status intact(Status status) {
  if (status < 0) refuse("the HDF5 data is truncated or damaged");
  return status;
}

/// The result of a call that writes.
template <class Status>
Status written(Status status) {
  if (status < 0) fail("{}", std::generic_category().message(errno));
  return status;
}

}  // namespace octavo
