#pragma once

#include <map>

#include "octavo/model.h"

namespace octavo {

struct Confusion {
  std::string output;
  std::vector<std::string> class_names;  // perhaps fewer than there are classes
  /// By the true class, then the predicted one.
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> counts{};
};

/// One for each output that gives a row one class, over one pass or `steps` batches. Every process must call
/// it.
std::vector<Confusion> count_confusions(const Model& model, const Data& data, std::int64_t batch_size,
                                        std::int64_t steps);

}  // namespace octavo
