#pragma once

// The parts of a report, as HTML.

#include <string>
#include <vector>

#include "train/report/confusion.h"

namespace octavo {

std::string escaped_html(std::string_view text);

struct Curve {
  std::string name;
  std::vector<double> values;  // one for each epoch
};
/// At most two curves. Epochs are numbered from `first_epoch`.
std::string chart(const std::string& title, const std::vector<Curve>& curves, std::int64_t first_epoch,
                  bool from_zero = false);

/// Of very many classes, it shows those that are mistaken most.
std::string confusion_table(const Confusion& confusion);

}  // namespace octavo
