#include "octavo/profiler.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/cpu/timeline.h"
#include "io/files.h"
#include "keras/json.h"

namespace octavo {
namespace {

using cpu::Timeline;

std::string table(const Timeline& timeline, const std::string& title, std::string Timeline::Label::*key) {
  std::map<std::string, Timeline::Totals> groups;
  double all_seconds = 0;
  std::size_t width = title.size();
  for (const auto& [label, totals] : timeline.totals()) {
    Timeline::Totals& group = groups[label.*key];
    group.seconds += totals.seconds;
    group.serial_seconds += totals.serial_seconds;
    group.flops += totals.flops;
    group.calls += totals.calls;
    all_seconds += totals.seconds;
    width = std::max(width, (label.*key).size());
  }
  std::vector<std::pair<std::string, Timeline::Totals>> rows(groups.begin(), groups.end());
  std::ranges::sort(rows, std::greater{}, [](const auto& row) { return row.second.seconds; });

  constexpr auto layout = "{:<{}}  {:>10}  {:>6}  {:>9}  {:>9}  {:>8}\n";
  std::string text = fmt::format(layout, title, width, "ms", "share", "serial ms", "calls", "GFLOP/s");
  for (const auto& [name, totals] : rows) {
    text += fmt::format(layout, name, width, fmt::format("{:.2f}", totals.seconds * 1e3),
                        fmt::format("{:.1f}%", 100 * totals.seconds / all_seconds),
                        fmt::format("{:.2f}", totals.serial_seconds * 1e3), totals.calls,
                        totals.flops > 0 ? fmt::format("{:.1f}", totals.flops / totals.seconds / 1e9) : "-");
  }
  return text;
}

}  // namespace

struct detail::Recording : Timeline {};

Profiler::Profiler() : recording_(std::make_unique<detail::Recording>()) {}
Profiler::~Profiler() = default;

std::string Profiler::summary() const {
  return table(*recording_, "Layer", &Timeline::Label::layer) + "\n" +
         table(*recording_, "Kernel", &Timeline::Label::kernel);
}

void Profiler::save_trace(const std::filesystem::path& path) const {
  std::map<const Timeline::Label*, std::string> names;
  for (const auto& [label, totals] : recording_->totals()) {
    names[&label] = fmt::format(R"("name": {}, "cat": {})", to_json(label.layer + ": " + label.kernel),
                                to_json(label.kernel));
  }
  write_file(path, [&](std::ostream& stream) {
    stream << R"({"traceEvents": [)";
    const char* separator = "\n";
    for (const Timeline::Event& event : recording_->events()) {
      stream << separator
             << fmt::format(R"({{{}, "ph": "X", "pid": 0, "tid": 0, "ts": {:.3f}, "dur": {:.3f}}})",
                            names[event.label], event.start * 1e6, event.seconds * 1e6);
      separator = ",\n";
    }
    stream << "\n]}\n";
  });
}

}  // namespace octavo
