#pragma once

#include <optional>

#include "octavo/dataset.h"

namespace octavo {

/// The rows that all the tensors have. Refuses tensors that disagree, naming the counts.
std::int64_t common_row_count(const Tensors& tensors);

/// Batches of the tensors' rows. With `first_step`, each pass is shuffled by the seed and by the number of
/// the step that it starts at, so that training which stops between passes and resumes sees the same order.
/// Fewer rows than a batch are padded to the whole of it only with `keeps_size`.
Dataset array_batches(const Tensors& tensors, std::int64_t batch_size,
                      std::optional<std::int64_t> first_step = {}, bool keeps_size = false);

/// The tensors that `array_batches` was given, or nothing for any other dataset.
std::optional<Tensors> arrays_behind(const Dataset& batches);

}  // namespace octavo
