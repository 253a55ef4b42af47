#include "preprocess/series.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/notice.h"
#include "base/text.h"
#include "base/vectors.h"
#include "data/gather_rows.h"
#include "data/stages/transformation.h"
#include "preprocess/row_converter.h"
#include "tensor/host.h"

namespace octavo {
namespace {

using detail::Element;
using detail::Selection;

/// Which of a window's steps make one tensor of its row.
struct Cut {
  std::int64_t first, count;
  Shape shape;
};

Shape window_shape(const Shape& row, const Tensor& steps, std::int64_t window) {
  const Shape step = subvector(steps.shape(), 1);
  return row.size() == 1 ? Shape{window * element_count(step)} : joined(Shape{window}, step);
}

Shape horizon_shape(const Model& model, std::size_t output, const Tensor& steps, std::int64_t horizon) {
  const std::int64_t each = element_count(subvector(steps.shape(), 1));
  const Shape row = target_shape(model, output);
  if (!is_known(row)) return row.size() == 1 ? Shape{horizon * each} : Shape{horizon, each};
  if (element_count(row) == horizon * each) return row;
  refuse(
      "output '{}' gives {} value(s) for each window, but a horizon of {} has {}; change --horizon or "
      "--label",
      model.output_names()[output], element_count(row), horizon, horizon * each);
}

class Series {
 public:
  Series(const Dataset& steps, const Model& model, const Preprocessing& preprocessing, bool skips_bad_records)
      : window_(preprocessing.window), horizon_(preprocessing.targets.empty() ? 0 : preprocessing.horizon) {
    load(steps, skips_bad_records);
    if (places_.empty()) refuse("the data has no rows");
    const std::size_t inputs = preprocessing.inputs.size(), targets = preprocessing.targets.size();
    for (std::size_t i = 0; i < inputs; ++i)
      cuts_.push_back(
          {0, window_, window_shape(subvector(model.inputs()[i].shape(), 1), steps_[i], window_)});
    for (std::size_t i = 0; i < targets; ++i) {
      const Tensor& labels = steps_[inputs + i];
      cuts_.push_back({window_, horizon_,
                       preprocessing.targets[i].classifies ? subvector(labels.shape(), 1)
                                                           : horizon_shape(model, i, labels, horizon_)});
    }
    if (steps_.size() > inputs + targets) cuts_.push_back({window_, 1, {}});  // the first label's weight
    find_starts(std::span(steps_).subspan(inputs, targets));
  }

  std::int64_t records() const { return records_; }

  /// From a selection of records to one of windows.
  Selection windows_within(const Selection& records) const {
    const std::int64_t end = records.count == none ? records_ : records.first + records.count;
    const auto from = [&](std::int64_t record) {
      return std::ranges::lower_bound(starts_, record, {},
                                      [&](std::int64_t step) { return places_[step].record; }) -
             starts_.begin();
    };
    const std::int64_t first = from(records.first), count = from(end - span() + 1) - first;
    if (count > 0) return {first, count, records.seed};
    const std::string rows = end - records.first == records_ ? "the data's"
                             : records.first == 0            ? "the training part's"
                                                             : "the validation part's";
    refuse(
        "{} {} row(s) hold no window, which needs {} good ones in succession; give more rows, or a smaller "
        "--window",
        rows, with_commas(end - records.first), span());
  }

  Element window(std::int64_t number) const {
    const std::int64_t start = starts_[number];
    Tensors row;
    for (std::size_t i = 0; i < cuts_.size(); ++i)
      row.push_back(
          host_reshape(host_rows(steps_[i], start + cuts_[i].first, cuts_[i].count), cuts_[i].shape));
    return detail::element_of(std::move(row), places_[start + window_ - 1].origin);
  }

 private:
  struct Place {
    std::int64_t record;  // among all, bad ones included
    detail::Origin origin;
  };

  std::int64_t span() const { return window_ + horizon_; }

  void load(const Dataset& steps, bool skips_bad_records) {
    const SkipCounter bad;
    const Dataset good = skips_bad_records ? steps.ignore_errors(bad) : steps;
    steps_ =
        gather_rows(detail::transformed(good, Dataset::unknown, [&](detail::Stream input, std::uint64_t) {
          return detail::make_stream([&, input = std::move(input)] {
            std::optional<Element> step = input->next();
            if (step) places_.push_back({std::ssize(places_) + bad.count(), step->origin});
            return step;
          });
        }));
    records_ = std::ssize(places_) + bad.count();
  }

  bool follows_the_last(std::int64_t step) const {
    const Place &here = places_[step], &last = places_[step - 1];
    return here.record == last.record + 1 && here.origin.file == last.origin.file;
  }

  static bool lacks_a_label(std::span<const Tensor> labels, std::int64_t step) {
    return std::ranges::any_of(labels, [&](const Tensor& all) {
      if (all.dtype() == int32) return static_cast<const std::int32_t*>(all.data())[step] == missing_class;
      if (all.dtype() != float32) return false;
      const std::int64_t each = all.size() / all.dim(0);
      const std::span values(static_cast<const float*>(all.data()) + step * each, each);
      return std::ranges::any_of(values, [](float value) { return std::isnan(value); });
    });
  }

  void find_starts(std::span<const Tensor> labels) {
    std::int64_t unbroken = 0, labelled = 0, left_out = 0;  // the first two count the steps up to this one
    for (std::int64_t step = 0; step < std::ssize(places_); ++step) {
      unbroken = step > 0 && follows_the_last(step) ? unbroken + 1 : 1;
      labelled = lacks_a_label(labels, step) ? 0 : labelled + 1;
      if (unbroken < span()) continue;
      if (labelled >= horizon_) starts_.push_back(step + 1 - span());
      left_out += labelled < horizon_;
    }
    if (left_out > 0)
      notice(fmt::format("{} window(s) are left out, because a label is missing", with_commas(left_out)));
  }

  std::int64_t window_, horizon_, records_ = 0;
  Tensors steps_;
  std::vector<Place> places_;         // of each step
  std::vector<Cut> cuts_;             // one for each tensor
  std::vector<std::int64_t> starts_;  // each window's first step
};

class SeriesWindows final : public detail::RecordWindow {
 public:
  explicit SeriesWindows(std::shared_ptr<const Series> series) : series_(std::move(series)) {}

  void load(std::span<const std::int64_t> windows) override {
    numbers_.assign(windows.begin(), windows.end());
  }
  Element element(std::size_t place) override { return series_->window(numbers_[place]); }

 private:
  std::shared_ptr<const Series> series_;
  std::vector<std::int64_t> numbers_;
};

}  // namespace

void adapt_windows(const DataOptions& options, const Preprocessing& saved, Preprocessing& learned) {
  const bool continues = saved.window > 0 && saved.format == learned.format;
  learned.window = options.window > 0 ? options.window : continues ? saved.window : 0;
  if (learned.window == 0 && options.horizon > 0)
    refuse("--horizon needs the length of the windows (--window)");
  if (learned.window > 0)
    learned.horizon = options.horizon > 0 ? options.horizon : continues ? saved.horizon : 1;
  constexpr std::int64_t longest = 2'000'000'000;
  if (std::min(options.window, options.horizon) < 0 || std::max(learned.window, learned.horizon) > longest ||
      (learned.window > 0 && learned.horizon < 1))
    refuse("a window and a horizon must be from 1 to {}", with_commas(longest));
}

Shape step_shape(const Shape& row, std::int64_t window) {
  if (window == 0 || row == Shape{none}) return row;
  if (row.size() == 1 && row[0] % window == 0) return {row[0] / window};
  if (row.size() < 2 || (row[0] != none && row[0] != window))
    refuse("it takes rows of shape {}, which are not windows of {} steps (--window)", to_string(row), window);
  return subvector(row, 1);
}

Tensor copied_windows(const Model& model, std::size_t input, const Tensor& steps, std::int64_t window) {
  const std::int64_t count = steps.dim(0) - window + 1;
  if (count < 1) refuse("the model takes windows of {} rows, but there are only {}", window, steps.dim(0));
  Tensors windows;
  for (std::int64_t first = 0; first < count; ++first) windows.push_back(host_rows(steps, first, window));
  const Shape shape = window_shape(subvector(model.inputs()[input].shape(), 1), steps, window);
  return host_reshape(host_concatenate(windows), joined(Shape{count}, shape));
}

detail::RandomAccess windows_over(const Dataset& steps, const Model& model,
                                  const Preprocessing& preprocessing, bool skips_bad_records) {
  const auto series = std::make_shared<const Series>(steps, model, preprocessing, skips_bad_records);
  const auto read = [series](const Selection& records) {
    constexpr std::int64_t as_if_bytes =
        1024;  // nothing is fetched, so there is no gain in taking many at once
    return detail::read_through_windows(series->windows_within(records), 0, as_if_bytes,
                                        [series] { return std::make_unique<SeriesWindows>(series); });
  };
  return {[series] { return series->records(); }, read};
}

}  // namespace octavo
