#include "train/log_book.h"

#include <fmt/core.h>

#include <algorithm>

#include "octavo/ops.h"
#include "tensor/function_state.h"

namespace octavo {

LogBook::LogBook() : results_(function([this] { return results(); }, "metric_results")) {}

void LogBook::add(Entry entry) {
  const std::string stem = entry.name;
  for (int count = 1; std::ranges::count(entries_, entry.name, &Entry::name) > 0; ++count)
    entry.name = fmt::format("{}_{}", stem, count);
  entries_.push_back(std::move(entry));
}

void LogBook::reset() const {
  const OnHost on_host;
  for (const Entry& entry : entries_) entry.metric.reset_state();
}

Tensor LogBook::results() const {
  Tensors results;
  for (const Entry& entry : entries_) {
    const Tensor result = entry.metric.result();
    entry.shape = result.shape();
    results.push_back(cast(reshape(result, {result.size()}), float32));
  }
  has_traced_results_ = true;
  return results.empty() ? zeros({1}) : concatenate(results);
}

Tensor LogBook::launch(const Device& device) const {
  const DeviceScope there(device);
  return results_();
}

Logs LogBook::logs_of(const Entry& entry, std::span<const float> values) {
  Logs logs;
  if (values.size() == 1) {
    logs.set(entry.name, values[0]);
  } else {
    logs.set(entry.name, std::vector<double>(values.begin(), values.end()));
  }
  return logs;
}

Logs LogBook::read(const Tensor& launched) const {
  const std::vector<float> values = launched.to_vector();
  std::span<const float> rest = values;
  Logs logs;
  for (const Entry& entry : entries_) {
    Logs own = logs_of(entry, rest.first(element_count(entry.shape)));
    rest = rest.subspan(own.size());
    logs.merge(own);
    logs.sizes.merge(own.sizes);
  }
  return logs;
}

Logs LogBook::blank() const {
  if (!has_traced_results_) Access::state(results_).trace({}, 1);
  std::int64_t count = 0;
  for (const Entry& entry : entries_) count += element_count(entry.shape);
  return read(Tensor(std::vector<float>(count), {count}));
}

Direction LogBook::direction_of(const std::string& log_name) const {
  for (const Entry& entry : entries_) {
    const std::vector<float> zeros(element_count(entry.shape));
    if (entry.name == log_name || logs_of(entry, zeros).contains(log_name))
      return entry.metric.definition().direction();
  }
  return Direction::unknown;
}

}  // namespace octavo
