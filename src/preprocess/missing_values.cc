#include "preprocess/missing_values.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/fail.h"
#include "base/notice.h"
#include "base/reservoir.h"
#include "data/csv/cells.h"
#include "preprocess/choose_fields.h"
#include "preprocess/wide_integers.h"

namespace octavo {
namespace {

/// The mean and the median of a column's values. The median is that of a random sample once they pass `room`.
class ColumnCentre {
 public:
  explicit ColumnCentre(std::int64_t room) : sample_(room) {}

  void add(float value) {
    sum_ += value;
    sample_.add(value);
  }

  bool is_empty() const { return sample_.seen() == 0; }
  double mean() const { return sum_ / static_cast<double>(sample_.seen()); }
  double median() {
    std::vector<float>& values = sample_.values();
    const auto middle = values.begin() + std::ssize(values) / 2;
    std::ranges::nth_element(values, middle);
    if (values.size() % 2 == 1) return *middle;
    return (static_cast<double>(*middle) + *std::max_element(values.begin(), middle)) / 2;
  }

 private:
  double sum_ = 0;
  Reservoir sample_;
};

/// Of each column, in one pass.
std::vector<double> centres_of(const Names& columns, const std::string& statistic,
                               const std::function<Dataset(const Requests&)>& training_records) {
  constexpr std::int64_t values_held = 1 << 25, least_held = 1001, values_in_chunk = 1 << 14;
  const std::int64_t count = std::ssize(columns);
  const bool is_median = statistic == "median";
  std::vector centres(count, ColumnCentre(is_median ? std::max(values_held / count, least_held) : 0));
  const Request marking_gaps{.fields = columns,
                             .missing_values = std::vector(count, std::numeric_limits<double>::quiet_NaN())};
  const Dataset chunks = training_records({marking_gaps}).batch(values_in_chunk / count + 1);
  for (DatasetIterator all = chunks.iterator(); const std::optional<Tensors> chunk = all.next();) {
    const std::vector<float> values = chunk->front().to_vector();
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!std::isnan(values[i])) centres[i % count].add(values[i]);
    }
  }
  std::vector<double> found;
  for (ColumnCentre& centre : centres) {
    if (centre.is_empty()) {
      refuse("column '{}' has no values, and so no {}; give --missing a number, or do without the column",
             columns[found.size()], statistic);
    }
    found.push_back(is_median ? centre.median() : centre.mean());
  }
  return found;
}

double given_number(const std::string& text) {
  const csv::Cell cell = csv::read_cell(text);
  if (!csv::is_usable(cell, '.', float32))
    refuse("--missing takes mean, median or a number such as 0 or -1.5, not '{}'", text);
  return cell.value;
}

bool is_filled(const Model& model, const Preprocessing& learned, std::size_t input) {
  return learned.inputs[input].kind == "numbers" || holds_wide_integers(model, input, learned.inputs[input]);
}

void keep_saved_values(const Model& model, const Preprocessing& saved, Preprocessing& learned) {
  learned.missing = saved.missing;
  for (std::size_t i = 0; i < saved.inputs.size(); ++i) {
    InputRecipe& input = learned.inputs[i];
    if (is_filled(model, learned, i) && saved.inputs[i].missing_values.size() == input.fields.size())
      input.missing_values = saved.inputs[i].missing_values;
  }
}

}  // namespace

void adapt_missing_values(const Model& model, const DataOptions& options, const Preprocessing& saved,
                          const std::function<Dataset(const Requests&)>& training_records,
                          Preprocessing& learned) {
  if (options.missing.empty() || (options.missing == saved.missing && !is_training(options)))
    return keep_saved_values(model, saved, learned);
  learned.missing = options.missing;
  Names columns;
  for (std::size_t i = 0; i < learned.inputs.size(); ++i) {
    if (is_filled(model, learned, i))
      std::ranges::copy(learned.inputs[i].fields, std::back_inserter(columns));
  }
  const bool is_statistic = options.missing == "mean" || options.missing == "median";
  std::vector<double> values(columns.size(), is_statistic ? 0 : given_number(options.missing));
  if (is_statistic && !columns.empty()) values = centres_of(columns, options.missing, training_records);
  if (is_statistic && !is_training(options)) {
    notice(fmt::format(
        "the model was not trained with --missing {0}, so each column's {0} is taken from this data",
        options.missing));
  }

  auto value = values.begin();
  for (std::size_t i = 0; i < learned.inputs.size(); ++i) {
    InputRecipe& input = learned.inputs[i];
    if (!is_filled(model, learned, i)) continue;
    const bool takes_integers = !is_floating(model.inputs()[i].dtype());
    for (const std::string& field : input.fields) {
      const double fill = takes_integers && is_statistic ? std::round(*value) : *value;
      const bool fits = input.kind == "numbers" ? csv::holds(int32, fill) : fill == std::trunc(fill);
      if (takes_integers && !fits)
        refuse("column '{}' feeds an input of integers, which cannot hold {} (--missing)", field, fill);
      input.missing_values.push_back(fill);
      ++value;
    }
  }
}

}  // namespace octavo
