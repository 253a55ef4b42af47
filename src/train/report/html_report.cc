#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "base/text.h"
#include "io/files.h"
#include "octavo/callbacks.h"
#include "preprocess/file_rows.h"
#include "tensor/random_state.h"
#include "train/callbacks/built_in.h"
#include "train/report/figures.h"

namespace octavo {
namespace {

constexpr const char* page_start = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1 { overflow-wrap: anywhere }
dl { display: flex; flex-wrap: wrap; gap: .5rem 2.5rem } dt { opacity: .7 } dd { margin: 0; overflow-wrap: anywhere; font-weight: 600 }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)); gap: 1.5rem }
figure { margin: 0 } figcaption span { margin-left: .8rem } .c0 { color: #2563eb } .c1 { color: #ea580c }
text { font-size: 11px; fill: currentColor; opacity: .75 } .grid { stroke: #8884 }
polyline { fill: none; stroke: currentColor; stroke-width: 2 } circle { fill: currentColor }
.c1 polyline { stroke-dasharray: 6 3 }
.wide { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .6rem; text-align: right } td { border: 1px solid #8883 }
</style>
)";

std::string described(const Data& data) {
  std::vector<std::string> parts;
  if (data.files) parts = data.files->paths();
  for (const Tensor& array : joined(data.x, data.y)) {
    if (array.defined()) parts.push_back(to_string(array.dtype()) + to_string(array.shape()));
  }
  return parts.empty() ? "batches" : join_first(parts);
}

std::string described_rate(const Optimizer& optimizer, double first) {
  const double last = optimizer.learning_rate().item();
  return last == first ? fmt::format("{:g}", first) : fmt::format("{:g}, and {:g} at the end", first, last);
}

std::string facts(const FitState& fit, double first_rate) {
  const bool brings_batches = fit.training_data.dataset || fit.training_data.datasets_from_function;
  const History& history = fit.history;
  const Strategy& strategy = fit.model.strategy();
  const double seconds = std::reduce(history.seconds.begin(), history.seconds.end());
  const double rows = std::reduce(history.rows.begin(), history.rows.end());
  std::string html;
  for (const auto& [name, value] : std::vector<std::pair<std::string, std::string>>{
           {"Parameters", with_commas(fit.model.count_params())},
           {"Optimizer", fit.model.optimizer().class_name()},
           {"Learning rate", described_rate(fit.model.optimizer(), first_rate)},
           {"Batch size", brings_batches ? "the dataset's own" : with_commas(fit.options.batch_size)},
           {"Training data", described(fit.training_data)},
           {"Validation data", fit.validation_data.empty() ? "none" : described(fit.validation_data)},
           {"Seed", std::to_string(current_seed().value)},
           {"Devices",
            fmt::format("{} × {}", strategy.num_replicas_in_sync(), strategy.devices()[0].model())},
           {"Epochs", std::to_string(history.seconds.size())},
           {"Time", fmt::format("{:.1f} s", seconds)},
           {"Rows per second", with_commas(seconds > 0 ? std::llround(rows / seconds) : 0)}})
    html += fmt::format("<div><dt>{}</dt><dd>{}</dd></div>", name, escaped_html(value));
  return "<dl>" + html + "</dl>\n";
}

std::string charts(const FitState& fit) {
  const History& history = fit.history;
  if (history.seconds.empty()) return "";
  const std::int64_t first_epoch = fit.epoch + 2 - std::ssize(history.seconds);
  std::string html;
  for (const auto& [name, values] : history.history) {
    if (name.starts_with("val_") && history.history.contains(name.substr(4))) continue;
    std::vector<Curve> curves{{"training", values}};
    if (history.history.contains("val_" + name))
      curves.push_back({"validation", history.history.at("val_" + name)});
    html.insert(name == "loss" ? 0 : html.size(), chart(name, curves, first_epoch));
  }
  Curve throughput{"last", history.rows};
  for (std::size_t i = 0; i < history.rows.size(); ++i) throughput.values[i] /= history.seconds[i];
  return R"(<div class="charts">)" + html + chart("rows per second", {throughput}, first_epoch, true) +
         "</div>\n<p>An epoch's time includes its input, its validation and any compilation.</p>\n";
}

std::string confusions(const FitState& fit) {
  const bool validates = !fit.validation_data.empty();
  const FitOptions& options = fit.options;
  std::string html;
  for (const Confusion& confusion :
       count_confusions(fit.model, validates ? fit.validation_data : fit.training_data, options.batch_size,
                        validates ? options.validation_steps : options.steps_per_epoch)) {
    html += fmt::format("<h2>Confusion matrix{} on the {} data</h2>\n{}",
                        fit.model.outputs().size() > 1 ? " of " + escaped_html(confusion.output) : "",
                        validates ? "validation" : "training", confusion_table(confusion));
  }
  return html;
}

struct ReportDefinition : BuiltInCallback {
  explicit ReportDefinition(std::filesystem::path its_path) : path(std::move(its_path)) {}
  std::string class_name() const override { return "HtmlReport"; }

  void on_train_begin(FitState& fit) override {
    if (fit.model.strategy().is_chief()) require_writable(path);
    first_rate = fit.model.optimizer().learning_rate().item();
  }

  void on_train_end(FitState& fit) override {
    const std::string page = fmt::format(
        "{0}<title>Training of {1}</title>\n<h1>Training of {1}</h1>\n{2}{3}{4}</html>\n", page_start,
        escaped_html(fit.model.name()), facts(fit, first_rate), charts(fit), confusions(fit));
    if (!fit.model.strategy().is_chief()) return;
    try_writing([&] { write_file(path, [&](std::ostream& file) { file << page; }); });
  }

  std::filesystem::path path;
  double first_rate = 0;
};

}  // namespace

HtmlReport::HtmlReport(const std::filesystem::path& path) : Callback(ReportDefinition(path)) {}

}  // namespace octavo
