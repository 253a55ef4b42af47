#pragma once

// From labels to the numbers of their classes, and from scores to those.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "octavo/losses.h"

namespace octavo {

struct Label {
  /// One element of a tensor on the host.
  Label(const Tensor& labels, std::int64_t index);
  explicit Label(std::string_view cell);
  explicit Label(double value) : number(value) {}

  /// Whether it is a number without a fraction.
  bool is_whole() const;
  /// Whether it is what spreadsheets, R, pandas or SQL write for no value.
  bool is_missing() const;

  std::string_view text;         // empty unless the labels are strings
  std::optional<double> number;  // also where the text spells one
};

class ClassNumbers {
 public:
  /// Without `names`, a label is its class's number. So is one from a field of numbers, if no name is a
  /// number.
  ClassNumbers(std::vector<std::string> names, std::int64_t classes, const LossTargets& loss,
               bool from_numbers);

  /// A float, for the sake of soft binary labels. A label that is no class is a BadRecord.
  float operator()(const Label& label) const;
  /// Whether a label that is a number can mean another.
  bool renumbers() const { return !by_number_.empty(); }

 private:
  std::vector<std::string> names_;
  std::map<std::string, float, std::less<>> by_name_;
  std::map<double, float> by_number_;
  std::int64_t classes_;
  std::optional<std::int64_t> ignored_;
  bool from_numbers_;
};

/// For each row, the place of its greatest score, or whether its lone score is above the threshold. A row
/// with a NaN has `none`.
std::vector<std::int64_t> likeliest_classes(const Tensor& scores, double threshold);

}  // namespace octavo
