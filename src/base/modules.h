#pragma once

// gRPC, MPI and libcurl bring in most of a hundred shared objects, which few programs need. Only a module
// links to each, and it is loaded on first use. A module's sources are in a folder named `module`, and may
// use only what Octavo's headers define inline.

#include <string_view>

/// Each module defines this, to give its part's interface.
extern "C" [[gnu::visibility("default")]] const void* octavo_module();

namespace octavo {

/// Loads lib/octavo/NAME.so for good, and calls its `octavo_module`.
const void* load_module(std::string_view name);

/// `Interface::module_name` says which module has it.
template <class Interface>
const Interface& loaded_module() {
  static const auto* const loaded = static_cast<const Interface*>(load_module(Interface::module_name));
  return *loaded;
}

}  // namespace octavo
