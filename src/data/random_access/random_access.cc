#include "data/random_access/random_access.h"

#include <algorithm>

#include "data/random_access/permutation.h"

namespace octavo::detail {
namespace {

class WindowStream final : public ElementStream {
 public:
  WindowStream(const Selection& selection, std::uint64_t pass, std::int64_t width,
               std::unique_ptr<RecordWindow> window)
      : selection_(selection), width_(width), window_(std::move(window)) {
    if (selection.seed) order_.emplace(selection.count, HostRandom(*selection.seed, pass));
  }

  std::optional<Element> next() override {
    if (position_ == selection_.count) return std::nullopt;
    if (position_ >= window_start_ + std::ssize(places_)) load();
    return window_->element(places_[position_++ - window_start_]);
  }

  std::int64_t skip(std::int64_t count) override {
    const std::int64_t skipped = std::clamp<std::int64_t>(count, 0, selection_.count - position_);
    position_ += skipped;
    return skipped;
  }

 private:
  void load() {
    // The windows grow, so that the first batch comes soon.
    constexpr std::int64_t first_width = 16'384, growth = 4;
    const std::int64_t count =
        std::min({width_, std::max(first_width, growth * std::ssize(places_)), selection_.count - position_});
    std::vector<std::pair<std::int64_t, std::size_t>> turns;  // each record, and when it is due
    for (std::int64_t i = 0; i < count; ++i)
      turns.emplace_back(selection_.first + (order_ ? (*order_)[position_ + i] : position_ + i), i);
    std::ranges::sort(turns);
    std::vector<std::int64_t> records;
    std::vector<std::size_t> places(count);
    for (const auto& [record, turn] : turns) {
      places[turn] = records.size();
      records.push_back(record);
    }
    window_->load(records);
    places_ = std::move(places);
    window_start_ = position_;
  }

  Selection selection_;
  std::int64_t width_;
  std::unique_ptr<RecordWindow> window_;
  std::optional<Permutation> order_;
  std::int64_t position_ = 0, window_start_ = 0;
  std::vector<std::size_t> places_;  // in the window, for each position from `window_start_`
};

struct WindowStage final : DatasetStage {
  Stream open(std::uint64_t pass) const override {
    return std::make_unique<WindowStream>(selection, pass, width, open_window());
  }
  std::int64_t cardinality() const override { return selection.count; }

  Selection selection;
  std::int64_t width = 1;
  std::function<std::unique_ptr<RecordWindow>()> open_window;
};

}  // namespace

Dataset read_through_windows(const Selection& selection, std::int64_t all, std::int64_t record_bytes,
                             std::function<std::unique_ptr<RecordWindow>()> open) {
  // Small records are cheap to fetch only if a window has so many that neighbours share a request.
  constexpr std::int64_t small_record = 512, bookkeeping = 100;
  const std::int64_t window_bytes = selection.seed && record_bytes < small_record ? 96 << 20 : 8 << 20;
  const auto stage = std::make_shared<WindowStage>();
  stage->selection = selection;
  if (selection.count == none) stage->selection.count = all - selection.first;
  stage->width = std::max<std::int64_t>(window_bytes / (record_bytes + bookkeeping), 1);
  stage->open_window = std::move(open);
  if (selection.seed) stage->passes = std::make_shared<std::atomic<std::uint64_t>>(0);
  return Dataset(stage);
}

Dataset select_in_order(const Dataset& records, const Selection& selection) {
  const Dataset rest = selection.first == 0 ? records : records.skip(selection.first);
  return selection.count == none ? rest : rest.take(selection.count);
}

}  // namespace octavo::detail
