#pragma once

#include <stdexcept>

#pragma GCC visibility push(default)
namespace octavo {

/// The base of every exception that Octavo throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A file, argument or value that the caller can correct. The message names it.
class InvalidInput : public Error {
 public:
  using Error::Error;
};

/// One record, row or image is damaged, and those after it can still be read: see `Dataset::ignore_errors`.
class BadRecord : public InvalidInput {
 public:
  using InvalidInput::InvalidInput;
};

/// A device, or the host, has too little memory for a tensor or a step. A smaller batch may fit.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace octavo
#pragma GCC visibility pop
