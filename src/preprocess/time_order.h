#pragma once

#include "data/records/record_source.h"

namespace octavo {

/// Windows follow the rows. This says where a table's dates run backwards, as they do in one that starts with
/// the newest row or holds several series.
void note_time_order(const RecordSource& table);

}  // namespace octavo
