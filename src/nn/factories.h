#pragma once

// Lists of the built-in classes that a file may name.

#include <memory>
#include <vector>

#include "octavo/config.h"

namespace octavo {

using Factories = std::vector<std::shared_ptr<Configurable> (*)()>;

template <class... Definitions>
Factories factories() {
  return {detail::make_default<Definitions>...};
}

}  // namespace octavo
