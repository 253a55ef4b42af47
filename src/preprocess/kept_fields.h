#pragma once

// Fields that are copied beside the predictions, such as an id.

#include "data/records/record_source.h"
#include "octavo/arrays.h"

namespace octavo {

/// Gives the fields of the records that came from these places, which are in the files' order.
using KeptFields = std::function<NamedArrays(const std::vector<detail::Origin>&)>;

/// Null if there are no names. One that the source lacks is refused now.
KeptFields kept_fields(const RecordSource& source, const std::vector<std::string>& names);

}  // namespace octavo
